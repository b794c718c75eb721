"""What takes the place of each capability that upstream has removed."""

from dataclasses import dataclass

from trtllm_gate.records.known_issues import matches


@dataclass(frozen=True)
class Successor:
    title: str
    capability: str
    tests: tuple[str, ...]

    def lists(self, test: str) -> bool:
        return any(matches(pattern, test) for pattern in self.tests)


@dataclass(frozen=True)
class Route:
    """A use of a capability, and where its users go."""

    title: str
    capability: str
    successor: Successor | None = None
    also: tuple[str, ...] = ()
    """What its tests need besides. A test records only the first capability that it misses."""
    tests: str = "*"
    substitute: Successor | None = None
    """It serves the same purpose, and counts where the successor is absent or not testable."""


_ENGINES = ("trtllm-build", "model-runner", "executor-kv-events")
_WHISPER = Successor("Whisper via LLM API", "llm-whisper", ("tests/whisper/test_llm.py::*",))
_EAGLE3 = Successor("Eagle3", "eagle3", ("tests/medusa/test_eagle3.py::*",))
_NGRAM = Successor("NGram", "ngram", ("tests/medusa/test_ngram.py::*",))
_IMAGES = Successor("images on PyTorch", "llm-pytorch", ("tests/models/test_images.py::*",))
_PYTORCH = Successor(
    "LLM API on PyTorch",
    "llm-pytorch",
    ("tests/sampling/*", "tests/kv_cache/*", "tests/executor/*"),
)

# A lost test belongs to the first route that fits it.
ROUTES = (
    Route("Whisper via Executor", "executor", _WHISPER, _ENGINES, tests="*whisper*"),
    Route("Medusa", "medusa", _EAGLE3, substitute=_NGRAM),
    Route("Prompt tables", "prompt-table", _IMAGES),
    Route("Text generation via Executor", "executor", _PYTORCH, _ENGINES),
    Route("LLM API on TensorRT", "llm-tensorrt", _PYTORCH),
)


def route_of(test: str, missed: str, capabilities: frozenset[str]) -> Route:
    """For a test that missed a capability, in a release that has `capabilities`."""
    for route in ROUTES:
        gone = route.capability not in capabilities
        if gone and missed in (route.capability, *route.also) and matches(route.tests, test):
            return route
    return Route(missed, missed)
