"""Classes that only hold keywords. The dialect says which, and their defaults."""

from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, ClassVar

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.dialects import CapacitySchedulerPolicy
from trtllm_gate.standins.errors import check


class Options:
    """Only the first `positional` keywords may be given by position: the others' order varies."""

    __signature__: ClassVar[Signature]

    def __init_subclass__(cls, positional: int = 0) -> None:
        keywords = DIALECT.keywords.get(cls.__name__, {})
        kinds = [
            *[Parameter.POSITIONAL_OR_KEYWORD] * positional,
            *[Parameter.KEYWORD_ONLY] * len(keywords),
        ]
        parameters = zip(keywords.items(), kinds, strict=False)
        cls.__signature__ = Signature(
            [Parameter(n, kind, default=d) for (n, d), kind in parameters]
        )
        for name, default in keywords.items():
            setattr(cls, name, default)

    def __init__(self, *args: Any, **keywords: Any) -> None:
        try:
            bound = self.__signature__.bind(*args, **keywords)
        except TypeError as error:
            raise self._refusal(error) from None
        bound.apply_defaults()
        vars(self).update(bound.arguments)

    def _refusal(self, error: TypeError) -> Exception:
        return TypeError(f"__init__(): incompatible function arguments: {error}")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class SchedulerConfig:
    def __init__(
        self,
        capacity_scheduler_policy: CapacitySchedulerPolicy = (
            CapacitySchedulerPolicy.GUARANTEED_NO_EVICT
        ),
    ) -> None:
        self.capacity_scheduler_policy = capacity_scheduler_policy


class LlmSchedulerConfig(Options): ...


class NGramDecodingConfig(Options): ...


class Request(Options, positional=1):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        check(self.input_token_ids, "!mInputTokenIds.empty()")
        check((self.max_tokens or 0) > 0, "mMaxNewTokens > 0")


class SamplingConfig(Options, positional=1):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        beams, n = self.beam_width, self.num_return_sequences
        check(0 < beams <= 1024, "beamWidth > 0 && beamWidth <= kMaxBeamWidth")
        check((self.top_k or 0) >= 0, "topK.value() >= 0")
        check((self.temperature or 0) >= 0, "temperature.value() >= 0.f")
        if self.top_p is not None:
            check(self.top_p > 0, "topP.value() > 0.f")
            check(self.top_p <= 1, "topP.value() <= 1.f")
        if n is not None:
            check(n > 0, "numReturnSequences.value() > 0")
            check(beams == 1 or n <= beams, "numReturnSequences.value() <= beamWidth")


class OutputConfig(Options): ...


class PromptTuningConfig(Options, positional=1): ...


class DecodingConfig(Options):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        check(self.medusa_choices is None, "MedusaChoices are set, but DecodingMode is not set")


class KvCacheConfig(Options, positional=1):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        check(self.max_tokens is None or self.max_tokens > 0, "maxTokens > 0")
        fractions = {
            "freeGpuMemoryFraction": self.free_gpu_memory_fraction,
            "crossKvCacheFraction": self.cross_kv_cache_fraction,
        }
        for name, fraction in fractions.items():
            if fraction is not None:
                check(fraction > 0, f"{name} > 0.F")
                check(fraction < 1, f"{name} < 1.F")


class LlmKvCacheConfig(Options): ...


class LogitsPostProcessorConfig(Options, positional=1): ...


class ExecutorConfig(Options, positional=1):
    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        check(self.max_beam_width > 0, "mMaxBeamWidth > 0")
