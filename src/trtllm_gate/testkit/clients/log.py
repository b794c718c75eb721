"""The log of one test's calls to its runtime, and of the answers, as lines of JSON.

Each line is flushed as it is written, so the log outlives a hang or a crash. data.py has the form
of the values. A line's "kind" is one of:

    setup        "version", the "model" with its "name" and "kind", its "quantization", "tolerance"
                 and "folders", the "flags" of trtllm-build and the "checkpoints" for each part,
                 and the "reference", a folder that transformers can load
    environment  "variables" that the calls need
    call         "function", "arguments", "keywords", and "result", a variable's name or ""
    raised       the call before it raised an "error" of this kind, with this "message"
    progress     the request "to" has had a response, and its outputs have these "lengths"
    answer       the request "to" has ended, with "outputs", or with an "error" and its "message"
    private      a service's request was sent; only its "place" and the "way" are given

Every line has its time, "at". Tests share a runtime, so each test's log repeats the calls that
started it, with "start": true. "kept" gives an archive of each model's folder that a line names.
`trtllm-gate repro` makes a script of all this.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from trtllm_gate.repro.kept import archive, paths_in
from trtllm_gate.repro.script.llm import llm_details
from trtllm_gate.testkit.clients.data import (
    as_data,
    dotted_name,
    forget_objects,
    keywords_as_data,
    remember,
)
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.util.redact import redact

T = TypeVar("T")
Entry = dict[str, Any]


class _Log:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.file: IO[str] | None = None
        self.is_on = True
        self.is_starting = False
        self.start: list[Entry] = []
        self.start_is_written = False
        self.may_keep_models = False
        self.errors: dict[str, None] = {}  # a set that keeps its order

    def write(self, entry: Entry) -> None:
        if self.file:
            self.file.write(json.dumps(entry) + "\n")
            self.file.flush()

    def archives(self, fields: Entry) -> dict[str, str]:
        """They are made at once, since a crash may leave no later chance."""
        if not (self.file and self.may_keep_models):
            return {}
        store = Path(self.file.name).parent
        made = {path: archive(Path(path), store) for path in paths_in(fields)}
        return {path: str(zipped) for path, zipped in made.items() if zipped}


_log = _Log()


def begin(path: Path | None) -> None:
    """Begin a test's log, in place of what `path` held. With no path, it is kept only in memory."""
    with _log.lock:
        if _log.file:
            _log.file.close()
        _log.file = path.open("w", encoding="utf-8") if path else None
        _log.is_on, _log.start_is_written = True, False
        _log.errors.clear()
    forget_objects()


def stop() -> None:
    """Log no more calls of this test, as when they are being timed."""
    _log.is_on = False


@contextmanager
def starting() -> Iterator[None]:
    """What is logged inside this starts a runtime, and is repeated for each test that uses it."""
    _log.start, _log.is_starting, _log.start_is_written = [], True, True
    try:
        yield
    finally:
        _log.is_starting = False


def note(kind: str, **fields: Any) -> None:
    """Add an entry. Its fields must be JSON data already."""
    entry = {"kind": kind, "at": round(time.monotonic(), 2), **fields}
    with _log.lock:
        if kind in ("setup", "call") and (kept := _log.archives(fields)):
            entry["kept"] = kept
        if error := entry.get("error"):
            _log.errors[error] = None
        if _log.is_starting:
            entry["start"] = True
            _log.start.append(entry)
        elif kind in ("call", "private"):
            for earlier in [] if _log.start_is_written else _log.start:
                _log.write(earlier)
            _log.start_is_written = True
        _log.write(entry)


def note_setup(may_keep_models: bool, **fields: Any) -> None:
    _log.may_keep_models = may_keep_models
    note("setup", **fields)


def note_call(statement: str, /, *arguments: Any, **keywords: Any) -> None:
    """Log a call. `statement` is like "executor.cancel_request" or "ids = executor.enqueue"."""
    if _log.is_on:
        result, _, function = statement.rpartition(" = ")
        given = {"arguments": as_data(arguments), "keywords": keywords_as_data(keywords)}
        note("call", function=function, result=result, **given)


def call(statement: str, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    """Log a call as `note_call` does, and make it."""
    __tracebackhide__ = True
    note_call(statement, *arguments, **keywords)
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        note_raised(error)
        raise


def new(cls: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    """Make an argument for a later call, which then logs it with exactly these keywords."""
    __tracebackhide__ = True
    try:
        made = cls(*arguments, **keywords)
    except Exception as error:
        note_call(dotted_name(cls), *arguments, **keywords)
        note_raised(error)
        raise
    if _log.is_on:
        remember(made, cls, arguments, keywords)
    return made


def note_raised(error: Exception) -> None:
    note("raised", error=type(error).__name__, message=redact(str(error)))


def note_reply(to: str, reply: Reply) -> None:
    """Log a response to the request that the variable `to` stands for."""
    if not _log.is_on:
        return
    if reply.error is not None:
        note_answer(to, {"error": reply.error_kind, "message": redact(reply.error)})
    elif reply.done:
        outputs = [_as_entry(output) for output in reply.outputs]
        for output, more in zip(outputs, _details(reply), strict=False):
            output |= more
        request = (
            reply.request if to.startswith("outputs[") else None
        )  # a row starts with its prompt
        prompt = {"prompt_length": len(request.prompt)} if request else {}
        note_answer(to, {"outputs": outputs, **prompt})
    else:
        note_progress(to, [len(output.tokens) for output in reply.outputs])


def note_answer(to: str, answer: Entry) -> None:
    if _log.is_on:
        note("answer", to=to, **answer)


def note_progress(to: str, lengths: list[int]) -> None:
    if _log.is_on:
        note("progress", to=to, lengths=lengths)


def _as_entry(output: Output) -> Entry:
    return {
        "index": output.index,
        "tokens": list(map(int, output.tokens)),
        "finish": output.finish,
        "log_probs": output.log_probs and list(map(float, output.log_probs)),
        "score": output.score and float(output.score),
        "text": output.text,
        "best": None if output.logits is None else output.logits.argmax(-1).tolist(),
    }


def _details(reply: Reply) -> list[Entry]:
    """Of the `LLM`'s own result. If a bug has left it unreadable, the test will say so."""
    with suppress(Exception):
        return llm_details(reply.result)
    return []


def errors() -> list[str]:
    """The kinds of error with which the release has answered in this test."""
    return list(_log.errors)
