"""Classes of upstream's Python that only hold keywords. The dialect has those, with defaults."""

from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, ClassVar

from trtllm_gate.simulator.active import DIALECT


class Options:
    __signature__: ClassVar[Signature]

    def __init_subclass__(cls) -> None:
        keywords = DIALECT.keywords.get(cls.__name__, {})
        cls.__signature__ = Signature(
            [Parameter(name, Parameter.KEYWORD_ONLY, default=it) for name, it in keywords.items()]
        )
        for name, default in keywords.items():
            setattr(cls, name, default)

    def __init__(self, **keywords: Any) -> None:
        try:
            bound = self.__signature__.bind(**keywords)
        except TypeError as error:
            raise self._refusal(error) from None
        bound.apply_defaults()
        vars(self).update(bound.arguments)

    def _refusal(self, error: TypeError) -> Exception:
        return TypeError(f"{type(self).__name__}(): incompatible function arguments: {error}")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class LlmSchedulerConfig(Options): ...


class NGramDecodingConfig(Options): ...


class LlmKvCacheConfig(Options): ...
