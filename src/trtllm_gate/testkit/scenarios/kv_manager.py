"""The PyTorch backend's private KV cache manager, driven with no model."""

from collections.abc import Iterable, Sequence
from typing import Any

import tensorrt_llm

from trtllm_gate.testkit import compat


def stats_after(cases: Iterable[tuple[Sequence[int], int | None]], **cache_options: Any) -> Any:
    """Add and free each case in turn, as 1.0's loop would, in a pool of four blocks of 4 tokens.

    A case is a request's tokens, and the length that a pause cuts it to, or None.
    """
    from tensorrt_llm._torch.pyexecutor.llm_request import LlmRequest
    from tensorrt_llm._torch.pyexecutor.resource_manager import KVCacheManager
    from tensorrt_llm.mapping import Mapping

    cache = {"max_tokens": 16, "free_gpu_memory_fraction": 0.1, "enable_block_reuse": True}
    manager = KVCacheManager(
        tensorrt_llm.llmapi.KvCacheConfig(**cache, **compat.first_cache_manager(), **cache_options),
        tensorrt_llm.bindings.internal.batch_manager.CacheType.SELF,
        num_layers=1,
        num_kv_heads=1,
        head_dim=64,
        tokens_per_block=4,
        max_seq_len=16,
        max_batch_size=1,
        mapping=Mapping(),
    )
    sampling = tensorrt_llm.SamplingParams()._get_sampling_config()
    for request_id, (tokens, cut) in enumerate(cases):
        request = LlmRequest(
            request_id=request_id,
            max_new_tokens=1,
            input_tokens=list(tokens),
            sampling_config=tensorrt_llm.bindings.SamplingConfig(sampling),
            is_streaming=False,
        )
        manager.impl.add_sequence(request_id, len(tokens), 1, request)
        if cut:
            request.pause(cut)
        manager.free_resources(request)
    stats = manager.get_kv_cache_stats()
    manager.shutdown()
    return stats
