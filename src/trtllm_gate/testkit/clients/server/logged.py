"""The HTTP client below `openai`, which writes each request and its answer to the call log."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import openai

from trtllm_gate.repro.script.server import broken_connection, http_answer
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.data import Variable

_numbers = itertools.count(1)


class LoggedClient(openai.DefaultHttpxClient):
    def send(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        name = f"answer_{next(_numbers)}"
        log.note_call(f"{name} = server.send", request.method, request.url.path, *_body(request))
        try:
            response = super().send(request, stream=stream, **options)
        except Exception as error:
            _note_failure(name, error)
            raise
        if stream:
            _watch_stream(name, response)
        else:
            log.note_answer(name, http_answer(response.status_code, response.text))
        return response


def _body(request: Any) -> list[Any]:
    try:
        return [json.loads(request.content)] if request.content else []
    except ValueError:  # a test may send a broken body on purpose
        return [request.content.decode(errors="replace")]


def _note_failure(name: str, error: Exception) -> None:
    if "Timeout" in type(error).__name__:
        log.note_call("server.disconnect", Variable(name))
    else:
        log.note_answer(name, broken_connection())


def _watch_stream(name: str, response: Any) -> None:
    """Log the chunks as they are read. Closing the response before its end disconnects."""
    read, close, data, is_open = response.iter_bytes, response.close, bytearray(), True

    def end(is_whole: bool) -> None:
        nonlocal is_open
        if is_open and is_whole:
            log.note_answer(name, http_answer(response.status_code, data.decode(errors="replace")))
        elif is_open:
            log.note_call("server.disconnect", Variable(name))
        is_open = False

    def iter_bytes(*arguments: Any, **keywords: Any) -> Iterator[bytes]:
        nonlocal is_open
        response.close = close  # which the reading itself calls, at the end
        try:
            for part in read(*arguments, **keywords):
                data.extend(part)
                log.note_progress(name, [data.count(b"\n\n")])
                response.close = close_early
                yield part
                response.close = close
        except Exception as error:
            is_open = False
            _note_failure(name, error)
            raise
        end(is_whole=True)

    def close_early() -> None:
        end(is_whole=b"data: [DONE]" in data)
        close()

    response.iter_bytes, response.close = iter_bytes, close_early
