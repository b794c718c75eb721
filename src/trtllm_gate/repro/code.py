"""The function `calls` of a repro.py: the test's calls, and its waits between them."""

import math
from collections.abc import Iterator, Mapping

from trtllm_gate.repro.calls import SEND, Call, CallLog
from trtllm_gate.repro.failure import is_hang
from trtllm_gate.repro.values import Code, Writer, called, checked, listed

SERVE = "trtllm-serve"
_BODY, _BLOCK = " " * 4, " " * 8
_GAVE_UP_SECONDS = 2.0


def calls_function(
    log: CallLog, writer: Writer, requests: Mapping[str, list[str]], signature: str, is_abrupt: bool
) -> str:
    """`requests` has the names of the requests of each call."""
    lines = [line for part in log.setup.get("builds", ()) for line in _build(part, log, writer)]
    for call in (call for call in log.calls if call.is_start and not requests[call.name]):
        lines += _statement(call, writer).lines(_BODY)
    lines.append(f"{_BODY}report(started=True)")
    sent: list[str] = []
    for call in (call for call in log.calls if requests[call.name] or not call.is_start):
        lines += _waits(call.after)
        if _gives_up(call, signature):
            lines.append(f"{_BODY}# Here the test gave up waiting, and cancelled {call.cancels}.")
            break
        lines += _step(call, writer, requests[call.name])
        sent += requests[call.name]
    lines += _waits(dict.fromkeys(_owed(sent, log, signature, is_abrupt), math.inf))
    variables = [
        f"{_BODY}os.environ[{name!r}] = {value!r}" for name, value in log.variables.items()
    ]
    imports = [f"{_BODY}import {module}" for module in sorted(writer.modules)]
    head = ["def calls():", *variables, *imports, *[""] * bool(imports)]
    return "\n".join([*head, *lines, f"{_BODY}return locals()"])


def _owed(sent: list[str], log: CallLog, signature: str, is_abrupt: bool) -> list[str]:
    """The requests to wait for at the end. A test may leave some unanswered on purpose."""
    cancelled = {call.cancels for call in log.calls if not _gives_up(call, signature)}
    if is_hang(
        signature
    ):  # an aborted request is still owed a last response, if its client is there
        cancelled &= {call.cancels for call in log.calls if call.function == "server.disconnect"}
    answered = {*log.answers, *(call.name for call in log.calls if call.entry["kind"] == "private")}
    return [name for name in sent if name not in cancelled and (is_abrupt or name in answered)]


def _gives_up(call: Call, signature: str) -> bool:
    """Behind a blocked queue there is no silence, since the requests ahead of it go on."""
    has_waited = call.silence > _GAVE_UP_SECONDS or signature == "queue-blocked"
    return bool(call.cancels) and is_hang(signature) and has_waited


def _build(part: str, log: CallLog, writer: Writer) -> list[str]:
    flags = writer.code(list(log.setup["flags"][part]))
    build = called("build", Code(repr(f"checkpoints/{checked(part)}")), flags)
    return build.after(f"{part}_engine = ").lines(_BODY)


def _waits(progress: Mapping[str, float]) -> Iterator[str]:
    for count in sorted(set(progress.values()) - {0}):
        names = [Code(repr(name)) for name, reached in progress.items() if reached == count]
        until = [] if math.isinf(count) else [Code(f"until={int(count)}")]
        yield from called("wait", *names, *until).lines(_BODY)


def _step(call: Call, writer: Writer, requests: list[str]) -> list[str]:
    names = (Code(repr(name)) for name in requests or [call.name])
    lines = called("with step", *names).lines(_BODY, ":")
    lines += _statement(call, writer).lines(_BLOCK)
    method, name = call.function.rpartition(".")[2], call.name
    if method == "generate_async":
        streaming = ", streaming=True" if call.entry["keywords"].get("streaming") else ""
        lines.append(f"{_BLOCK}follow_result({name!r}, {name}{streaming})")
    elif call.function == "llm.generate":
        lines.append(f"{_BLOCK}note_results({name!r}, {name})")
    elif method in ("generate", "decode") and requests:
        lengths = writer.code(call.prompt_lengths or [0] * len(requests))
        lines += called("note_rows", Code(repr(name)), Code(name), lengths).lines(_BLOCK)
    return lines


def _statement(call: Call, writer: Writer) -> Code:
    function, name = call.function, checked(call.name)
    if call.cancels:
        return _cancel(call)
    if function == SERVE:
        return _server(call, writer)
    arguments = writer.arguments(call.entry)
    if function == SEND:
        return called(SEND, Code(repr(name)), *arguments)
    if function == "executor.enqueue_requests":
        return called(f"{name} = enqueue", Code(repr(name)), Code("executor"), *arguments)
    is_runtimes = checked(function).startswith("tensorrt_llm.")
    variable = checked(call.entry["result"]) if is_runtimes and call.entry["result"] else name
    return called(
        f"{variable} = {writer.imported(function) if is_runtimes else function}", *arguments
    )


def _cancel(call: Call) -> Code:
    if call.function == "server.disconnect":
        return called(call.function, Code(repr(call.cancels)))
    if call.function == "executor.cancel_request":
        return called(call.function, Code(call.cancels))
    return called(f"{checked(call.cancels)}.abort")


def _server(call: Call, writer: Writer) -> Code:
    """The script writes a file of options of its own."""
    words = list(call.entry["arguments"])
    if "--extra_llm_api_options" in words:
        at = words.index("--extra_llm_api_options")
        del words[at : at + 2]
    options = writer.code(call.entry["keywords"].get("extra_llm_api_options", {"dict": []}))
    return called("server = Server", listed(map(writer.code, words)), options)
