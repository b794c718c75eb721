"""The native half of the engine lane: TensorRT, upstream's plugins, and the runtime's operators.

`tensorrt/` is the module that a release imports. It records a `graph/` of layers and `plugins/`,
which torch evaluates. `decoder.py` picks tokens for the Python runtime.
"""

from trtllm_gate.standins.engines.decoder import DynamicDecodeOp, gather_tree
from trtllm_gate.standins.engines.plugins.kv_cache import update_kv_cache_draft_token_location
from trtllm_gate.standins.engines.plugins.masks import pack_fmha_mask_by_input
from trtllm_gate.standins.engines.plugins.matmul import (
    symmetric_quantize_last_axis_of_batched_matrix,
)
from trtllm_gate.standins.stubs import provide


def install() -> None:
    """Registers the operators that only engines and their Python runtime use."""
    provide("torch.classes.trtllm", DynamicDecodeOp)
    provide("torch.ops.trtllm", symmetric_quantize_last_axis_of_batched_matrix)
    provide(
        "torch.ops.tensorrt_llm",
        gather_tree,
        pack_fmha_mask_by_input,
        update_kv_cache_draft_token_location,
    )
