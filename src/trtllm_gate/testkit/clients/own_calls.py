"""Logging the calls of a test that uses upstream's API directly, with no change to its code."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.data import dotted_name
from trtllm_gate.testkit.clients.llm_results import reply_of
from trtllm_gate.util.release_files import PACKAGE

# What starts a runtime, and the variable that holds it in the log.
_STARTS = {"LLM": "llm", "Executor": "executor", "from_dir": "runner"}


def logged_names(names: Mapping[str, Any]) -> Iterator[tuple[str, "Logged"]]:
    """A stand-in for each of upstream's modules and classes among a test module's `names`."""
    for name, value in names.items():
        if inspect.ismodule(value) and value.__name__.startswith(PACKAGE):
            yield name, Logged(value, value.__name__)
        elif inspect.isclass(value) and dotted_name(value).startswith(PACKAGE):
            yield name, Logged(value, dotted_name(value))


class Logged:
    """Passes everything on to `target`. Upstream only ever sees its own objects."""

    def __init__(self, target: Any, name: str) -> None:
        self._target, self._name = target, name

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        leads_to_calls = inspect.isclass(value) or inspect.isroutine(value) or name == "session"
        return Logged(value, f"{self._name}.{name}") if leads_to_calls else value

    def __enter__(self) -> "Logged":
        return Logged(self._target.__enter__(), self._name)

    def __exit__(self, *error: object) -> Any:
        return self._target.__exit__(*error)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        target, last = self._target, self._name.rpartition(".")[2]
        if variable := _STARTS.get(last):
            with log.starting():
                runtime = log.call(f"{variable} = {self._name}", target, *arguments, **keywords)
            return Logged(runtime, variable)
        if inspect.isclass(target):
            return log.new(target, *arguments, **keywords)
        if last == "enqueue_request":  # a script gathers the responses in its own way
            log.note_call("ids = executor.enqueue_requests", list(arguments))
        if last in ("enqueue_request", "await_responses", "shutdown"):
            return _noting_errors(target(*arguments, **keywords))
        results = log.call(f"results = {self._name}", target, *arguments, **keywords)
        for at, result in enumerate(results if self._name == "llm.generate" else ()):
            log.note_reply(f"results[{at}]", reply_of(result))
        return results


def _noting_errors(responses: Any) -> Any:
    for response in responses if isinstance(responses, list) else ():
        if response.has_error():
            log.note_answer("ids[0]", {"error": "error response", "message": response.error_msg})
    return responses
