"""Options of `LLM` and `SamplingParams` whose successor cannot be guessed from the name."""

from collections.abc import Container

# The old key, and what to write in its place. Braces stand for the old value.
_SUCCESSORS = {
    "enable_trtllm_sampler=true": "sampler_type: TRTLLMSampler",
    "enable_trtllm_sampler=false": "sampler_type: auto",
    "use_cuda_graph=true": "cuda_graph_config: {{}}",
    "use_cuda_graph=false": "cuda_graph_config: null",
    "cuda_graph_batch_sizes": "cuda_graph_config.batch_sizes: {}",
    "kv_cache_dtype": "kv_cache_config.dtype: {}",
    "moe_backend": "moe_config.backend: {}",
    "max_lora_rank": "lora_config.max_lora_rank: {}",
    "max_loras": "lora_config.max_loras: {}",
    "max_cpu_loras": "lora_config.max_cpu_loras: {}",
    "runtime_max_batch_size": "max_batch_size: {}",
    "runtime_max_num_tokens": "max_num_tokens: {}",
    "speculative_model_dir": "speculative_model: {}",
    "num_return_sequences": "n: {}",
    "return_log_probs=true": "logprobs: 1",
}
SPELLINGS: list[tuple[dict[str, object], ...]] = [
    ({"enable_trtllm_sampler": True}, {"sampler_type": "TRTLLMSampler"}),
    ({"use_kv_cache_manager_v2": False}, {}),
]
"""Settings that mean the same, of which a release takes only one."""


def successor(name: str, value: object = None, offered: Container[str] | None = None) -> str:
    """What to write for a key or flag that a release refuses, or the empty string.

    For `enable_trtllm_sampler` it is "sampler_type: TRTLLMSampler". A switch whose value is not
    known counts as on. Give the names that the release accepts as `offered`, if you have them.
    """
    key = name.lstrip("-").rpartition(".")[2]
    is_off = str(value).lower() in ("false", "no", "off", "0")
    form = _SUCCESSORS.get(f"{key}={'false' if is_off else 'true'}") or _SUCCESSORS.get(key, "")
    if offered is not None and form.partition(":")[0].partition(".")[0] not in offered:
        return ""
    return form.removesuffix(": {}").format() if value is None else form.format(value)
