"""The bindings' enumerations. The release compares some by value, so the values are C++'s."""

import enum
from types import MappingProxyType
from typing import Any

from trtllm_gate.standins.declarations import Declared
from trtllm_gate.standins.errors import refusal


class _NativeEnumType(enum.EnumMeta):
    __absent__: frozenset[str] = frozenset()
    __declared__ = Declared(complete=False)

    @property
    def __members__(cls) -> Any:
        """Without those that the release lacks, since it holds its own enums to this list."""
        members = cls._member_map_.items()
        return MappingProxyType({name: it for name, it in members if name not in cls.__absent__})


class NativeEnum(enum.Enum, metaclass=_NativeEnumType):
    def __int__(self) -> int:
        return int(self.value)


class DataType(NativeEnum):
    FLOAT, HALF, INT8, INT32, BOOL, UINT8, FP8, BF16, INT64 = range(9)
    NVFP4 = 10


class KVCacheType(NativeEnum):
    CONTINUOUS, PAGED, DISABLED = range(3)

    @classmethod
    def from_string(cls, text: str) -> "KVCacheType":
        if text.upper() not in cls.__members__:
            raise refusal(ValueError(f"Invalid KV cache type: {text}"))
        return cls[text.upper()]

    @classmethod
    def _missing_(cls, value: object) -> "KVCacheType | None":
        takes_names = "from_string" not in cls.__declared__.others  # which came in its place
        return cls.from_string(value) if takes_names and isinstance(value, str) else None


class LayerType(NativeEnum):
    ATTENTION, RECURRENT = range(2)


class LlmRequestState(NativeEnum):
    UNKNOWN = 0
    ENCODER_INIT = 1
    DISAGG_CONTEXT_WAIT_SCHEDULER = 7
    DISAGG_GENERATION_INIT = 8
    DISAGG_GENERATION_TRANS_IN_PROGRESS = 9
    CONTEXT_INIT = 10
    DISAGG_CONTEXT_INIT_AND_TRANS = 11
    DISAGG_GENERATION_TRANS_COMPLETE = 12
    GENERATION_IN_PROGRESS = 13
    GENERATION_TO_COMPLETE = 14
    GENERATION_COMPLETE = 20
    DISAGG_CONTEXT_TRANS_IN_PROGRESS = 21
    DISAGG_CONTEXT_COMPLETE = 22
    DISAGG_GENERATION_WAIT_TOKENS = 23
    DISAGG_TRANS_ERROR = -1


class LlmRequestType(NativeEnum):
    LLMREQUEST_TYPE_CONTEXT_AND_GENERATION = 0
    LLMREQUEST_TYPE_CONTEXT_ONLY = 1
    LLMREQUEST_TYPE_GENERATION_ONLY = 2


class RequestType(NativeEnum):
    REQUEST_TYPE_CONTEXT_AND_GENERATION = 0
    REQUEST_TYPE_CONTEXT_ONLY = 1
    REQUEST_TYPE_GENERATION_ONLY = 2


class RequestStage(NativeEnum):
    QUEUED, ENCODER_IN_PROGRESS, CONTEXT_IN_PROGRESS = range(3)
    GENERATION_IN_PROGRESS, GENERATION_COMPLETE = range(3, 5)


class FinishReason(NativeEnum):
    NOT_FINISHED, END_ID, STOP_WORDS, LENGTH, TIMED_OUT, CANCELLED = range(6)


class ModelType(NativeEnum):
    DECODER_ONLY, ENCODER_ONLY, ENCODER_DECODER = range(3)


class BatchingType(NativeEnum):
    STATIC, INFLIGHT = range(2)


class CapacitySchedulerPolicy(NativeEnum):
    MAX_UTILIZATION, GUARANTEED_NO_EVICT, STATIC_BATCH = range(3)


class ContextChunkingPolicy(NativeEnum):
    FIRST_COME_FIRST_SERVED, EQUAL_PROGRESS = range(2)


class CacheType(NativeEnum):
    SELF, CROSS, SELFKONLY = range(3)
