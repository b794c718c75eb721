"""The native half of the engine lane: TensorRT, upstream's plugins, and the runtime's operators.

`tensorrt/` is the module that a release imports. It records a `graph/` of layers and `plugins/`,
which torch evaluates. `decoder.py` picks tokens for the Python runtime.
"""

import torch

from trtllm_gate.standins.cuda.device import always
from trtllm_gate.standins.cuda.libraries import cudaError_t
from trtllm_gate.standins.cuda.tensors import on_cpu
from trtllm_gate.standins.cuda.torch_view import TORCH_VIEWS
from trtllm_gate.standins.engines.decoder import DynamicDecodeOp, gather_tree
from trtllm_gate.standins.engines.plugins.kv_cache import update_kv_cache_draft_token_location
from trtllm_gate.standins.engines.plugins.masks import pack_fmha_mask_by_input
from trtllm_gate.standins.engines.plugins.matmul import (
    symmetric_quantize_last_axis_of_batched_matrix,
)
from trtllm_gate.standins.stubs import View, provide


def install() -> None:
    """Registers the operators that only engines and their Python runtime use."""
    # A session allocates scratch memory for its contexts, and ours read none.
    success = cudaError_t.cudaSuccess
    provide("cuda.cudart", cudaMalloc=always((success, 1)), cudaFree=always((success,)))
    provide("tensorrt_llm.bindings.MpiComm", size=always(1))
    nested = View(torch.nested, nested_tensor=on_cpu(torch.nested.nested_tensor))
    vars(TORCH_VIEWS["torch"]).update(nested=nested)
    provide("torch.classes.trtllm", DynamicDecodeOp)
    provide("torch.ops.trtllm", symmetric_quantize_last_axis_of_batched_matrix)
    provide(
        "torch.ops.tensorrt_llm",
        gather_tree,
        pack_fmha_mask_by_input,
        update_kv_cache_draft_token_location,
    )
