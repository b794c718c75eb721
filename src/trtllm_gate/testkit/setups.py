"""A setup is an engine and a way to start a runtime on it. Tests of one setup share the runtime."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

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
    "speculation": ("the test's runtime drafts tokens", {"medusa", "ngram", "eagle3"}),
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
    fixtures = {"client" if each.runtime in CLIENT_RUNTIMES else each.runtime for each in setups}
    if len(fixtures) > 1:
        raise ValueError(f"one test cannot run on both {' and '.join(sorted(fixtures))}")
    cases = [pytest.param(each, id=each.name, marks=_marks(each)) for each in setups]
    return pytest.mark.parametrize(fixtures.pop(), cases, indirect=True)


def setup_of(test: pytest.Item) -> Setup | None:
    params = getattr(getattr(test, "callspec", None), "params", {})
    return next((value for value in params.values() if isinstance(value, Setup)), None)


def _marks(setup: Setup) -> list[pytest.MarkDecorator]:
    needs = (*setup.needs, *CLIENT_RUNTIMES.get(setup.runtime, ()))
    uses = {setup.runtime, *needs}
    derived = [name for name, (_, brought_by) in DERIVED_MARKERS.items() if uses & brought_by]
    return [
        pytest.mark.needs(*needs),
        *(getattr(pytest.mark, name) for name in derived),
        *setup.marks,
    ]


def _not_a_test(function: Any) -> Any:
    function.__test__ = False
    return function
