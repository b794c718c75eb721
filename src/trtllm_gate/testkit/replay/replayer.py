"""Sending a service's requests, alone or all at once, and judging what comes back."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from trtllm_gate.records.services import ANSWER, AnswerShape
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.services.features import RESPONSES
from trtllm_gate.services.request_file import SavedRequest
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.outcomes import Refused, failure_of, not_testable, unsupported
from trtllm_gate.testkit.replay.exchange import Exchange, fields_in, send
from trtllm_gate.testkit.replay.oracle import ReplayOracle
from trtllm_gate.testkit.replay.privacy import Censor, privately
from trtllm_gate.testkit.replay.promises import (
    OF_THE_TEXT,
    OFF_SCHEMA,
    assert_each_piece_comes_once,
    promises_of,
)
from trtllm_gate.testkit.replay.shortening import AS_SAVED, body_to_send, why_not_replayed

if TYPE_CHECKING:  # it imports openai, which takes a second
    from trtllm_gate.testkit.clients.server.connection import Server

FEWEST_TOGETHER = 11  # a batch then passes through sizes with and without a CUDA graph
_TRIES_ALONE = 3
# Whether these have a value depends on what the model happens to write, or on the server's timing.
_BY_CHANCE = (
    *("content", "reasoning", "reasoning_content", "stop_reason", "tool_calls", "output"),
    *("incomplete_details", "avg_decoded_tokens_per_iter"),
)


class Replayer:
    def __init__(
        self,
        server: "Server",
        oracle: ReplayOracle,
        censor: Censor,
        record: Callable[[str, object], None],
    ) -> None:
        self._server, self._oracle, self._censor, self._record = server, oracle, censor, record

    def assert_served(self, request: SavedRequest, way: str) -> None:
        """A refusal is no failure here. The verdict sees whether the other side serves it."""
        __tracebackhide__ = True
        if reason := why_not_replayed(request):
            not_testable(reason)
        exchange = privately(request.place, self._send, request, way)
        self._record(ANSWER, vars(privately(request.place, _shape_of, exchange, request)))
        if 400 <= exchange.status < 500:
            self._assert_still_serves(request)
            raise Refused(f"this release's server refuses {request.place}: {self._why(exchange)}")
        for failure in self._failures(request, exchange):
            with go_on():
                raise failure

    def assert_served_together(self, requests: Sequence[SavedRequest]) -> None:
        """Only a failure that a request does not have alone counts, so none is reported twice."""
        __tracebackhide__ = True
        usable = [it for it in requests if not why_not_replayed(it)]
        if not (served := [it for it in usable if not self._failure(it)]):
            unsupported("this release's server has no request of the service that it serves well")
        crowd = served * -(-FEWEST_TOGETHER // len(served))
        with ThreadPoolExecutor(len(crowd)) as threads:
            sent = [threads.submit(self._send_as_saved, request) for request in crowd]
        failures: dict[str, CheckFailed] = {}
        for request, answer in zip(crowd, sent, strict=True):
            if isinstance(error := answer.exception(), CheckFailed):
                raise error
            failure = self._first_failure(request, answer.result())
            if failure and failure.signature not in failures:
                alone = (self._failure(request) for _ in range(_TRIES_ALONE))
                if not any(it and it.signature == failure.signature for it in alone):
                    failures[failure.signature] = failure
        for failure in failures.values():
            with go_on():
                raise failure

    def _send(self, request: SavedRequest, way: str) -> Exchange:
        log.note("private", place=request.place, way=way)
        body = body_to_send(request, way, self._server.model)
        exchange = send(self._server.url, request.endpoint, body)
        if exchange.status != 200:
            log.note("raised", error=f"HTTP {exchange.status}", message=self._why(exchange))
        return exchange

    def _send_as_saved(self, request: SavedRequest) -> Exchange:
        return privately(request.place, self._send, request, AS_SAVED)

    def _failure(self, request: SavedRequest) -> CheckFailed | None:
        """The first thing that goes wrong when it is sent alone, as it was saved."""
        try:
            return self._first_failure(request, self._send_as_saved(request))
        except CheckFailed as failure:
            return failure

    def _first_failure(self, request: SavedRequest, exchange: Exchange) -> CheckFailed | None:
        """An answer's form does not depend on other requests, so its faults are left aside."""
        failures = self._failures(request, exchange)
        return next((it for it in failures if not it.signature.startswith(OFF_SCHEMA)), None)

    def _failures(self, request: SavedRequest, exchange: Exchange) -> Iterator[CheckFailed]:
        if exchange.status != 200:
            yield CheckFailed("response-error", f"{request.place}: {self._why(exchange)}")
            return
        yield from failures_of(exchange, request.place, self._oracle)

    def _why(self, exchange: Exchange) -> str:
        named = self._censor.fields_named(exchange.error, exchange.body)
        about = f", about {', '.join(named)}" if named else ""
        words = self._censor.message(exchange.error)
        return f"status {exchange.status}{about}" + (f": {words}" if words else "")

    def _assert_still_serves(self, refused: SavedRequest) -> None:
        """A server whose runtime has died refuses everything."""
        if self._server.ask(prompt=[5, 6], max_tokens=1, temperature=0).error:
            raise CheckFailed("server-down", f"after {refused.place}, a good request fails too")


def failures_of(exchange: Exchange, place: str, oracle: ReplayOracle) -> Iterator[CheckFailed]:
    """Of an answer with status 200. A text that came garbled would fail for that reason again."""
    checks = promises_of(exchange.endpoint)
    if failure_of(partial(privately, place, assert_each_piece_comes_once, exchange)):
        checks = [check for check in checks if check not in OF_THE_TEXT]
    else:
        checks.append(oracle.assert_answer)
    for check in checks:
        if failure := failure_of(partial(privately, place, check, exchange)):
            yield failure


def _shape_of(exchange: Exchange, request: SavedRequest) -> AnswerShape:
    documents = [exchange.response] if exchange.endpoint == RESPONSES else exchange.documents
    fields = {name for name in fields_in(documents) if _is_always_there(name)}
    said = exchange.choices.values()
    # With the request in it, the digest cannot be used to guess a short answer.
    text = repr([request.body, *(each.text + each.arguments for each in said)])
    return AnswerShape(
        request.place,
        exchange.status,
        sorted(fields),
        [str(each.finish) for each in said],
        hashlib.sha256(text.encode()).hexdigest()[:8],
        (exchange.usage or {}).get("prompt_tokens"),
    )


def _is_always_there(field: str) -> bool:
    parts = field.split(".")
    return "logprobs" in parts or set(parts).isdisjoint(_BY_CHANCE)
