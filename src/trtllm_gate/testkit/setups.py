"""A setup is an engine and a way to start a runtime on it. Tests of one setup share the runtime."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from trtllm_gate.services.service import Deployment

# The runtimes that the `client` fixture starts, and the capabilities that each needs.
CLIENT_RUNTIMES = {
    "executor": ("executor",),
    "child_executor": ("executor",),
    "runner": ("model-runner",),
    "runner_cpp": ("executor", "model-runner-cpp"),
    "whisper_sessions": ("model-runner", "engine-graph"),
    "llm": (),
    "server": (),
}
# Markers that follow from a test's setup, and the runtimes and capabilities that bring each.
DERIVED_MARKERS = {
    "executor_api": ("the test uses the C++ Executor directly", {"executor"}),
    "llm_api": ("the test uses the LLM class", {"llm"}),
    "python_runtime": ("the test runs engines from Python", {"model-runner"}),
    "server_api": ("the test uses trtllm-serve", {"server"}),
    "speculation": (
        "the test's runtime drafts tokens",
        {"medusa", "ngram", "eagle3", "draft-model"},
    ),
}


def _no_options() -> dict[str, Any]:
    return {}


@dataclass(frozen=True)
class Setup:
    """One way to start a runtime. Setups that differ only in name, needs or marks share one."""

    runtime: str  # one of CLIENT_RUNTIMES, or else the fixture that starts it
    name: str = field(compare=False)
    recipe: str | Path | None  # a name in engines/, a file, or None for a Hugging Face folder
    needs: tuple[str, ...] = field(default=(), compare=False)
    configure: Callable[..., Any] = field(default=_no_options, repr=False)
    model: str | None = None  # in place of the recipe's; without a recipe, "llama"
    prebuilt: str | None = None  # in place of both: the name of an engine of --engine-dir
    converted: bool = False  # the release's own converter makes the recipe's checkpoint
    marks: tuple[pytest.MarkDecorator, ...] = field(default=(), compare=False)  # for its tests
    deployment: Deployment | None = field(default=None, compare=False)  # the team's, fitted
    variants: tuple["Setup", ...] = field(default=(), compare=False)  # its tests run on these too

    @property
    def service(self) -> str:
        """The name of the service that it belongs to, if any."""
        return next((str(mark.args[0]) for mark in self.marks if mark.name == "service"), "")

    def configuration(self, engine: Any) -> Any:
        """The runtime's configuration. `configure` may take the engine, to fit its limits."""
        takes_engine = "engine" in inspect.getfullargspec(self.configure).args
        return self.configure(engine) if takes_engine else self.configure()


def setup_for(
    runtime: str,
    recipe: str | Path | None,
    *needs: str,
    model: str | None = None,
    marks: tuple[pytest.MarkDecorator, ...] = (),
) -> Callable[[Callable[..., Any]], Setup]:
    """Make a setup of the function that gives its configuration. Its name is part of test ids."""
    needs = (*needs, "trtllm-build") if recipe else needs
    return lambda configure: Setup(
        runtime, configure.__name__, recipe, needs, configure, model, marks=marks
    )


def on(*setups: Setup) -> Callable[[Any], Any]:
    """Run the test on each of `setups`. With none it is not collected, where pytest would skip."""
    if not setups:
        return _not_a_test
    setups += tuple(variant for each in setups for variant in each.variants)
    fixtures = {"client" if each.runtime in CLIENT_RUNTIMES else each.runtime for each in setups}
    if len(fixtures) > 1:
        raise ValueError(f"one test cannot run on both {' and '.join(sorted(fixtures))}")
    cases = [pytest.param(each, id=each.name, marks=_marks(each)) for each in setups]
    return pytest.mark.parametrize(fixtures.pop(), cases, indirect=True)


def on_each(
    names: str, cases: Sequence[tuple[Setup, tuple[Any, ...], str]]
) -> Callable[[Any], Any]:
    """As `on`, where each setup has cases of its own: a setup, the values of `names`, and an id."""
    if not cases:
        return _not_a_test
    params = [
        pytest.param(setup, *values, id=f"{setup.name}-{name}", marks=_marks(setup))
        for setup, values, name in cases
    ]
    return pytest.mark.parametrize(f"client, {names}", params, indirect=["client"])


def using(*names: str, value: object) -> Any:
    """A test's parameter that a service gets only if it uses these. See `@pytest.mark.uses`."""
    return pytest.param(value, marks=pytest.mark.uses(*names))


def setup_of(test: pytest.Item) -> Setup | None:
    params = getattr(getattr(test, "callspec", None), "params", {})
    return next((value for value in params.values() if isinstance(value, Setup)), None)


def _marks(setup: Setup) -> list[pytest.MarkDecorator]:
    needs = (*setup.needs, *CLIENT_RUNTIMES.get(setup.runtime, ()))
    uses = {setup.runtime, *needs}
    derived = [name for name, (_, brought_by) in DERIVED_MARKERS.items() if uses & brought_by]
    # Medusa's tests count its drafts themselves, since the Python runtime does not stream.
    drafts = "speculation" in derived and "medusa" not in needs
    return [
        pytest.mark.needs(*needs),
        *(getattr(pytest.mark, name) for name in derived),
        *([pytest.mark.about("drafts")] if drafts else []),
        *setup.marks,
    ]


def _not_a_test(function: Any) -> Any:
    function.__test__ = False
    return function


def field_of(config: Any, name: str, default: Any = None) -> Any:
    """A field of a configuration, which may be a dictionary or one of upstream's objects."""
    return config.get(name, default) if isinstance(config, dict) else getattr(config, name, default)
