"""The options of one request, and the request itself, as `bindings.executor` has them."""

from datetime import timedelta
from typing import Any

from trtllm_gate.standins import differences
from trtllm_gate.standins.bindings.conversion import Unsigned64
from trtllm_gate.standins.bindings.enums import NativeEnum, RequestType
from trtllm_gate.standins.bindings.struct import REQUIRED, Struct, field, not_negative, positive
from trtllm_gate.standins.errors import NoStandIn, check, refusal

MAX_BEAM_WIDTH = 1024
DEFAULT_PRIORITY = 35


class SamplingConfig(Struct, positional=1):
    beam_width: int = field(
        1, lambda width: 0 < width <= MAX_BEAM_WIDTH, "beamWidth > 0 && beamWidth <= kMaxBeamWidth"
    )
    top_k: int | None = field(None, not_negative, "topK.value() >= 0")
    top_p: float | None = field(
        None, lambda p: 0 < p <= 1, "topP.value() > 0.f && topP.value() <= 1.f"
    )
    top_p_min: float | None = field(None, lambda p: 0 <= p <= 1)
    top_p_reset_ids: int | None = field(None, not_negative)
    top_p_decay: float | None = field(None, lambda decay: 0 < decay <= 1)
    seed: Unsigned64 | None = None
    temperature: float | None = field(None, not_negative, "temperature.value() >= 0.f")
    min_tokens: int | None = field(None, not_negative)
    beam_search_diversity_rate: float | None = field(None, not_negative)
    repetition_penalty: float | None = field(None, positive)
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    prompt_ignore_length: int | None = field(None, not_negative)
    length_penalty: float | None = field(None, not_negative)
    early_stopping: int | None = field(None, not_negative)
    no_repeat_ngram_size: int | None = field(None, not_negative)
    num_return_sequences: int | None = field(None, positive, "numReturnSequences.value() > 0")
    min_p: float | None = field(None, lambda p: 0 <= p <= 1)
    beam_width_array: list[int] | None = None

    def __post_init__(self) -> None:
        fits = self.beam_width == 1 or (self.num_return_sequences or 1) <= self.beam_width
        check(fits, "beamWidth == 1 || numReturnSequences.value() <= beamWidth")


class AdditionalModelOutput(Struct):
    name: str
    gather_context: bool = False


class OutputConfig(Struct):
    return_log_probs: bool | None = False
    return_context_logits: bool | None = False
    return_generation_logits: bool | None = False
    exclude_input_from_output: bool | None = False
    return_encoder_output: bool | None = False
    return_perf_metrics: bool | None = False
    additional_model_outputs: list[AdditionalModelOutput] | None = None

    def __post_init__(self) -> None:
        for name in self.__fields__.keys() - self.__absent__ - {"additional_model_outputs"}:
            setattr(self, name, bool(getattr(self, name)))


class KvCacheRetentionConfig(Struct):
    class TokenRangeRetentionConfig(Struct):
        token_start: int
        token_end: int | None = None
        priority: int = field(REQUIRED, lambda priority: 0 <= priority <= 100)
        duration_ms: timedelta | None = None

        def __post_init__(self) -> None:
            is_required = all(each[1].required for each in self.__overloads__)
            is_strict = differences.current().refuses_none_without_default
            if self.token_end is None and is_required and is_strict:
                raise refusal(TypeError("__init__(): incompatible function arguments"))

    token_range_retention_configs: list[TokenRangeRetentionConfig]
    decode_retention_priority: int = DEFAULT_PRIORITY
    decode_duration_ms: timedelta | None = None
    transfer_mode: Any = None
    directory: str | None = None

    def __post_init__(self) -> None:
        ranges = self.token_range_retention_configs
        if len(ranges) != 1 or ranges[0].duration_ms is not None or self.transfer_mode is not None:
            raise NoStandIn("a retention other than one range of tokens, for ever")
        if self.decode_retention_priority != DEFAULT_PRIORITY:
            raise NoStandIn("a priority for generated tokens")


class PromptTuningConfig(Struct):
    embedding_table: Any = field(REQUIRED, lambda table: table.dim() == 2)
    input_token_extra_ids: list[Unsigned64] | None = None


class MultimodalInput(Struct):
    multimodal_hashes: list[list[int]]
    multimodal_positions: list[int]
    multimodal_lengths: list[int]


class LoraConfig(Struct):
    task_id: Unsigned64
    weights: Any = field(None, lambda weights: weights.dim() == 2)
    config: Any = field(None, lambda config: config.dim() == 2)

    def __post_init__(self) -> None:
        if self.weights is not None:
            check(self.config is not None, "lora weights must also have lora config")
            check(len(self.config) == len(self.weights), "lora weights and config differ in dim 0")


class GuideType(NativeEnum):
    JSON, JSON_SCHEMA, REGEX, EBNF_GRAMMAR, STRUCTURAL_TAG = range(5)


class GuidedDecodingParams(Struct):
    guide_type: GuideType
    guide: str | None = None

    GuideType = GuideType

    def __post_init__(self) -> None:
        has_guide = self.guide_type is GuideType.JSON or self.guide is not None
        check(has_guide, "The guide string must be provided unless using GuideType::kJSON.")


class Request(Struct, positional=2, extensible=True):
    input_token_ids: list[int]
    max_tokens: int
    streaming: bool = False
    sampling_config: SamplingConfig = SamplingConfig()
    output_config: OutputConfig = OutputConfig()
    end_id: int | None = None
    pad_id: int | None = None
    position_ids: list[int] | None = None
    bad_words: list[list[int]] | None = None
    stop_words: list[list[int]] | None = None
    embedding_bias: Any = None
    external_draft_tokens_config: Any = None
    prompt_tuning_config: PromptTuningConfig | None = None
    multimodal_input: Any = None
    multimodal_embedding: Any = None
    mrope_config: Any = None
    lora_config: LoraConfig | None = None
    lookahead_config: Any = None
    kv_cache_retention_config: KvCacheRetentionConfig | None = None
    logits_post_processor_name: str | None = None
    logits_post_processor: Any = None
    encoder_input_token_ids: list[int] | None = None
    client_id: Unsigned64 | None = None
    return_all_generated_tokens: bool = False
    priority: float = 0.5
    type: RequestType = RequestType.REQUEST_TYPE_CONTEXT_AND_GENERATION
    context_phase_params: Any = None
    encoder_input_features: Any = None
    encoder_output_length: int | None = None
    cross_attention_mask: Any = None
    num_return_sequences: int = 1
    eagle_config: Any = None
    skip_cross_attn_blocks: Any = None
    guided_decoding_params: GuidedDecodingParams | None = None
    language_adapter_uid: int | None = None
    allotted_time_ms: timedelta | None = None
    cache_salt_id: Unsigned64 | None = None
    disagg_request_id: Unsigned64 | None = None

    BATCHED_POST_PROCESSOR_NAME = "batched"

    def __post_init__(self) -> None:
        check(self.input_token_ids, "!mInputTokenIds.empty()")
        check(self.max_tokens > 0, "mMaxNewTokens > 0")
        if self.num_return_sequences > 1:
            self.sampling_config.num_return_sequences = self.num_return_sequences
        is_guided = self.guided_decoding_params is not None
        if is_guided and self.sampling_config.beam_width > 1:
            raise refusal(RuntimeError("Guided decoding does not support with beam search."))

    @property
    def request_type(self) -> RequestType:
        return self.type
