"""The public API for a project's own tests. docs/reference.md lists it.

It is also the plugin that a project asks for: `pytest_plugins = ["trtllm_gate.testing"]`.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from trtllm_gate.testkit import setups
from trtllm_gate.testkit.checks.outputs import assert_complete, assert_outputs, assert_refused
from trtllm_gate.testkit.clients import exchange, llm_results
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.engines.recipe import load_recipe

__all__ = ["assert_complete", "assert_outputs", "assert_refused", "generate", "on", "setup_for"]

pytest_plugins = ["trtllm_gate.plugin", "trtllm_gate.plugin.user_tests"]

Decorator = Callable[[Callable[[], Any]], Any]


def setup_for(
    runtime: Literal["executor", "llm", "server"], recipe: str | Path | None = None
) -> Decorator:
    """Make a setup of the function that gives a runtime's configuration."""
    if runtime not in ("executor", "llm", "server"):
        raise ValueError(f"the runtime is 'executor', 'llm' or 'server', not {runtime!r}")
    if runtime == "server":
        if recipe is not None:
            raise ValueError("a server runs on PyTorch, so its setup takes no recipe")
        return setups.setup_for(runtime, None, "serve")
    if runtime == "executor" and recipe is None:
        raise ValueError("an executor runs engines, so its setup needs a recipe file")
    path = None if recipe is None else Path(recipe).absolute()
    if path:
        load_recipe(path)  # so that a bad one fails once, when the file is collected
    needs = ["llm-tensorrt"] if runtime == "llm" and path else []
    return setups.setup_for(runtime, path, *needs)


def on(first: Any, *others: Any) -> Any:
    """Run the test on each of these setups."""
    return setups.on(first, *others)


def generate(runtime: Any, requests: Sequence[Any], sampling: Any = None) -> list[Reply]:
    """The replies to an Executor's `Request`s, or to an `LLM`'s prompts and `SamplingParams`."""
    if not any(base.__name__ == "Executor" for base in type(runtime).__mro__):
        return llm_results.generate(runtime, requests, sampling)
    if sampling is not None:
        raise TypeError("an Executor's requests hold their own sampling settings")
    replies, _ = exchange.generate(runtime, list(requests))
    return replies
