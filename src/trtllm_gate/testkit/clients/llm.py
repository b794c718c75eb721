"""A `Client` for the `LLM` class, on either backend.

It imports tensorrt_llm late, since pytest's controller loads this module and must not.
"""

import itertools
import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trtllm_gate.testkit.clients import kv_events, log
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.llm_params import able_to_encode, sampling_params
from trtllm_gate.testkit.clients.llm_results import add_up, reply_of
from trtllm_gate.testkit.clients.reply import Reply, reply_for
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.steps import Step
from trtllm_gate.testkit.clients.waiting import wait_for

QUIET_SECONDS = 0.6  # 1.0 hands statistics and events on through two loops of 0.2 s each
STRAGGLER_SECONDS = 0.2  # for a step that ends just after its last response
REQUEST_ERROR = "RequestError"  # by name, since its module differs between releases


def drain(read: Callable[..., list[Any]]) -> list[Any]:
    """All that `get_stats` or `get_kv_cache_events` has, which it may give in several parts.

    1.0 gives a part only after a quiet time. 1.3 gives what it has at once, and holds nothing back.
    """
    records: list[Any] = []
    while part := read(timeout=STRAGGLER_SECONDS if records else QUIET_SECONDS):
        records += part
    return records


@dataclass(eq=False)
class _Flight:
    """A request that has been sent."""

    name: str  # of its result, in the call log
    request: Request
    result: Any
    reply: Reply


class LlmClient(Client):
    """Reads each result in a thread, since some releases ignore the timeout of `result()`."""

    def __init__(self, llm: Any, end_id: int, max_batch_size: int) -> None:
        """With no tokenizer, every request must name an `end_id`, even one that it ignores."""
        from tensorrt_llm.llmapi import RequestOutput

        self.runtime, self.max_batch_size, self._end_id = llm, max_batch_size, end_id
        self.has_steps = _has_steps(llm)
        if getattr(llm.args, "backend", None) == "pytorch":
            self.only_width = getattr(llm.args, "max_beam_width", None) or 1
        self.can_cancel = hasattr(RequestOutput, "abort")
        self._numbers = itertools.count(1)
        self._has_sent = False
        self._sent: list[_Flight] = []  # since the last `finish`
        self._open: list[_Flight] = []
        self._updates: queue.Queue[tuple[_Flight, Reply | Exception]] = queue.Queue()
        self._events: list[kv_events.Event] = []

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._send(request) for request in requests]

    def receive(self) -> None:
        wait_for(self._poll, f"{len(self._open)} request(s)")

    def cancel(self, reply: Reply) -> None:
        reply.cancelled = True
        for flight in self._sent:
            if flight.reply is reply:
                log.call(f"{flight.name}.abort", flight.result.abort)

    def finish(self) -> None:
        while any(_is_owed_an_answer(flight.reply) for flight in self._open):
            self.receive()
        if self._open:
            self._give_up_on_dropped_requests()
        self._sent.clear()

    def steps(self) -> list[Step]:
        records = drain(self.runtime.get_stats) if self.has_steps else []
        return [Step.from_json(record) for record in records]

    def events(self) -> list[kv_events.Event]:
        if not self._has_sent:  # 1.0 refuses the call before its first request
            self.generate([Request([self._end_id], max_tokens=1)])
        self._events += map(kv_events.from_json, drain(self.runtime.get_kv_cache_events))
        return list(self._events)

    def _send(self, request: Request) -> Reply:
        if request.table is not None or request.features is not None:
            raise TypeError("the LLM class takes no prompt table and no features")
        name = f"result_{next(self._numbers)}"
        try:
            result = self._start(name, request)
        except (ValueError, RuntimeError) as error:
            return replace(reply_for(error, is_refusal=_is_refusal(error)), request=request)
        flight = _Flight(name, request, result, Reply(request=request, result=result))
        self._has_sent = True
        self._sent.append(flight)
        self._open.append(flight)
        threading.Thread(target=self._read, args=[flight], daemon=True).start()
        return flight.reply

    def _start(self, name: str, request: Request) -> Any:
        llm, options = self.runtime, {"streaming": request.streaming, **request.options}
        params = sampling_params(llm, request, self._end_id)
        with able_to_encode(llm, params):
            statement = f"{name} = llm.generate_async"
            return log.call(statement, llm.generate_async, request.prompt, params, **options)

    def _read(self, flight: _Flight) -> None:
        """Each response yields the same object, so its values are copied out at once."""
        request = flight.request
        try:
            for result in flight.result:
                if request.watch:
                    flight.reply.seen.append(request.watch(result))
                # With `best_of`, 1.0 cannot rank the outputs until each has its score.
                if result.finished or "best_of" not in request.sampling:
                    self._updates.put((flight, reply_of(result, request.streaming)))
        except Exception as error:  # `_take` deals with it, in the test's own thread
            self._updates.put((flight, error))

    def _poll(self, seconds: float) -> bool:
        try:
            self._take(*self._updates.get(timeout=seconds))
        except queue.Empty:
            return False
        while not self._updates.empty():
            self._take(*self._updates.get())
        return True

    def _take(self, flight: _Flight, update: Reply | Exception) -> None:
        request, reply = flight.request, flight.reply
        if isinstance(update, Exception):
            reply.error, reply.error_kind, reply.done = str(update), type(update).__name__, True
            reply.is_refusal = reply.error_kind == REQUEST_ERROR
        else:
            if request.streaming and request.beams == 1:
                add_up(reply.outputs, update.outputs, may_shrink=bool(request.sampling.get("stop")))
            reply.outputs, reply.done = update.outputs, update.done
        log.note_reply(flight.name, reply)
        if reply.done and flight in self._open:
            self._open.remove(flight)
        if isinstance(update, Exception) and not reply.is_refusal:
            raise update

    def _give_up_on_dropped_requests(self) -> None:
        """Stop waiting for the cancelled requests that will get no answer.

        PyTorch never answers a request that is aborted while it is queued.

        Requests start in order, so once a later one has ended, these have had their turn.
        """
        later = self._send(Request([self._end_id], max_tokens=2))
        while not later.done:
            self.receive()
        while self._open and self._poll(QUIET_SECONDS):
            pass
        while any(_is_owed_an_answer(flight.reply) for flight in self._open):
            self.receive()
        self._open.clear()


def _is_refusal(error: Exception) -> bool:
    """Whether `generate_async` raised this to turn its request down.

    The bindings refuse a value with an assertion, where a release builds them in this process.
    """
    from_bindings = "[TensorRT-LLM][ERROR] Assertion failed" in str(error)
    return isinstance(error, ValueError) or type(error).__name__ == REQUEST_ERROR or from_bindings


def _is_owed_an_answer(reply: Reply) -> bool:
    return not reply.cancelled or bool(reply.outputs)


def _has_steps(llm: Any) -> bool:
    if getattr(llm.args, "backend", None) == "pytorch":
        return bool(llm.args.enable_iter_perf_stats)
    # To gather logits it runs in this process, where 1.3 fetches no statistics.
    return hasattr(llm, "get_stats") and not llm.args.gather_generation_logits
