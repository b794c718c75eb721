"""The arguments of `LlmRequest`'s constructor."""

from datetime import timedelta
from typing import Any

from trtllm_gate.standins.bindings.conversion import Unsigned64
from trtllm_gate.standins.bindings.enums import LlmRequestType
from trtllm_gate.standins.bindings.request_options import (
    GuidedDecodingParams,
    KvCacheRetentionConfig,
)
from trtllm_gate.standins.bindings.runtime_options import SamplingConfig
from trtllm_gate.standins.bindings.struct import Struct
from trtllm_gate.standins.errors import NoStandIn

# These would change what the native half does, and ours would ignore them.
_UNSUPPORTED = (
    "encoder_input_tokens",
    "encoder_input_features",
    "context_phase_params",
    "input_token_extra_ids",
)


class LlmRequestArguments(Struct):
    request_id: Unsigned64
    max_new_tokens: int
    input_tokens: list[int]
    sampling_config: SamplingConfig
    is_streaming: bool
    end_id: int | None = None
    pad_id: int | None = None
    embedding_bias: Any = None
    bad_words_list: Any = None
    stop_words_list: Any = None
    position_ids: list[int] | None = None
    prompt_embedding_table: Any = None
    prompt_vocab_size: int | None = None
    multimodal_hashes: list[list[int]] | None = None
    multimodal_positions: list[int] | None = None
    multimodal_lengths: list[int] | None = None
    multimodal_embedding: Any = None
    mrope_rotary_cos_sin: Any = None
    mrope_position_deltas: int | None = None
    lora_task_id: Unsigned64 | None = None
    lora_weights: Any = None
    lora_config: Any = None
    lookahead_config: Any = None
    kv_cache_retention_config: KvCacheRetentionConfig | None = None
    return_log_probs: bool = False
    return_context_logits: bool = False
    return_generation_logits: bool = False
    draft_tokens: list[int] | None = None
    draft_logits: Any = None
    exclude_input_from_output: bool = False
    logits_post_processor: Any = None
    apply_logits_post_processor_batched: bool = False
    encoder_input_tokens: list[int] | None = None
    return_encoder_output: bool = False
    client_id: Unsigned64 | None = None
    priority: float = 0.5
    encoder_input_features: Any = None
    encoder_output_len: int | None = None
    cross_attention_mask: Any = None
    llm_request_type: LlmRequestType = LlmRequestType.LLMREQUEST_TYPE_CONTEXT_AND_GENERATION
    input_token_extra_ids: list[Unsigned64] | None = None
    num_return_sequences: int = 1
    eagle_config: Any = None
    skip_cross_attn_blocks: Any = None
    return_perf_metrics: bool = False
    guided_decoding_params: GuidedDecodingParams | None = None
    language_adapter_uid: int | None = None
    allotted_time_ms: timedelta | None = None
    context_phase_params: Any = None
    cache_salt_id: Unsigned64 | None = None
    arrival_time: timedelta | None = None

    def __post_init__(self) -> None:
        for name in _UNSUPPORTED:
            if getattr(self, name) is not None:
                raise NoStandIn(f"LlmRequest({name}=...)")
        if self.llm_request_type is not LlmRequestType.LLMREQUEST_TYPE_CONTEXT_AND_GENERATION:
            raise NoStandIn("disaggregated serving")
