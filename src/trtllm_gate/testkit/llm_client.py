"""Reading what the `LLM` class returns, and a `Client` for either of its backends.

It imports tensorrt_llm late, since pytest's controller loads this module and must not.
"""

import itertools
import json
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit import reproduction
from trtllm_gate.testkit.checks import kv_events
from trtllm_gate.testkit.checks.outputs import Output, Reply
from trtllm_gate.testkit.checks.scenario import Step
from trtllm_gate.testkit.client import PATIENCE, Client, TextRequest

QUIET_SECONDS = 0.6  # 1.0 hands statistics and events on through two loops of 0.2 s each


def generate(llm: Any, prompts: Sequence[Any], sampling: Any) -> list[Reply]:
    reproduction.note("llm.generate({}, {})", prompts, sampling)
    return [reply_of(result) for result in llm.generate(prompts, sampling, use_tqdm=False)]


def reply_of(result: Any) -> Reply:
    return Reply([_output_of(output) for output in result.outputs], done=result.finished)


def _output_of(completion: Any) -> Output:
    tokens, logits = list(completion.token_ids), completion.generation_logits
    score = completion.cumulative_logprob  # 1.0's C++ sampler gives a list of one
    return Output(
        completion.index,
        tokens,
        completion.finish_reason,
        log_probs=list(map(_log_prob, tokens, completion.logprobs or [])),
        score=score[0] if isinstance(score, list) else score,
        logits=None if logits is None else logits.float().cpu().numpy(),
    )


def _log_prob(token: int, entry: Any) -> float:
    """A number before 1.0, and since then a dictionary that must hold the token."""
    if isinstance(entry, dict):
        return float(entry[token].logprob if token in entry else "nan")
    return float(entry)


def drain(read: Callable[..., list[Any]]) -> list[Any]:
    """For `get_stats` and `get_kv_cache_events`, which may give what they have in several parts."""
    records: list[Any] = []
    while part := read(timeout=QUIET_SECONDS):
        records += part
    return records


def steps_of(llm: Any) -> list[Step]:
    return [Step.from_json(record) for record in drain(llm.get_stats)]


@dataclass(eq=False)
class _Flight:
    number: int
    request: TextRequest
    result: Any
    reply: Reply


class LlmClient(Client):
    """A thread reads each result, since some releases ignore the timeout of `result()`."""

    def __init__(self, llm: Any, end_id: int, max_batch_size: int) -> None:
        """With no tokenizer, every request must name an `end_id`, even one that it ignores."""
        from tensorrt_llm.llmapi import RequestOutput

        self.runtime, self.max_batch_size, self._end_id = llm, max_batch_size, end_id
        self.has_steps = _has_steps(llm)
        self.can_cancel = hasattr(RequestOutput, "abort")
        self._numbers = itertools.count(1)
        self._has_sent = False
        self._sent: list[_Flight] = []  # since the last `finish`
        self._open: list[_Flight] = []
        self._updates: queue.Queue[tuple[_Flight, Reply | Exception]] = queue.Queue()
        self._events: list[kv_events.Event] = []

    def send(self, requests: Sequence[TextRequest]) -> list[Reply]:
        return [self._send(request) for request in requests]

    def receive(self) -> None:
        if not self._poll(PATIENCE):
            message = f"{len(self._open)} request(s) got no final response in {PATIENCE} s"
            raise CheckFailed("no-response", message)

    def cancel(self, reply: Reply) -> None:
        reply.cancelled = True
        for flight in self._sent:
            if flight.reply is reply:
                reproduction.note(f"result_{flight.number}.abort()")
                flight.result.abort()

    def finish(self) -> None:
        while any(_is_owed_an_answer(flight.reply) for flight in self._open):
            self.receive()
        if self._open:
            self._give_up_on_dropped_requests()
        self._sent.clear()

    def steps(self) -> list[Step]:
        return steps_of(self.runtime) if self.has_steps else []

    def events(self) -> list[kv_events.Event]:
        if not self._has_sent:  # 1.0 refuses the call before its first request
            self.generate([TextRequest([self._end_id], max_tokens=1)])
        self._events += map(kv_events.from_json, drain(self.runtime.get_kv_cache_events))
        return list(self._events)

    def sampling_params(self, request: TextRequest) -> Any:
        from tensorrt_llm import SamplingParams

        from trtllm_gate.testkit import compat

        # `ignore_eos` drops stop words in 1.3, and 1.0 pads drafts with the end id, then -1.
        args = self.runtime.args
        drafts = getattr(args, "backend", None) == "pytorch" and args.speculative_config
        endless = request.end_id is None and not request.stop_words and not drafts
        keywords = {
            "max_tokens": request.max_tokens,
            "n": request.n,
            "end_id": self._end_id if request.end_id is None else request.end_id,
            "ignore_eos": endless,
            "return_generation_logits": request.logits,
            **(compat.with_log_probs() if request.log_probs else {}),
        }
        if request.beams > 1:
            keywords |= {"use_beam_search": True, "best_of": request.beams}
        phrases = [list(word) for word in request.stop_words if len(word) > 1]
        if request.stop_words:
            keywords["stop_token_ids"] = [word[0] for word in request.stop_words if len(word) == 1]
            keywords["stop"] = [str(phrase) for phrase in phrases] or None
            keywords["include_stop_str_in_output"] = True
        bad_phrases = [list(word) for word in request.bad_words if len(word) > 1]
        if request.bad_words:
            keywords["bad_token_ids"] = [word[0] for word in request.bad_words if len(word) == 1]
            keywords["bad"] = [str(phrase) for phrase in bad_phrases] or None
        if request.bias is not None:
            keywords["embedding_bias"] = request.bias
        params = SamplingParams(**keywords | dict(request.sampling))
        if phrases:
            params._stop_word_ids = phrases  # what a tokenizer would make of `stop`
        if bad_phrases:
            params._bad_word_ids = bad_phrases
        return params

    def _send(self, request: TextRequest) -> Reply:
        if request.table is not None:
            raise TypeError("the LLM class takes no prompt table")
        try:
            params = self.sampling_params(request)
            options = {"streaming": request.streaming, **request.options}
            with _able_to_encode(self.runtime, params):
                result = self.runtime.generate_async(request.prompt, params, **options)
        except (ValueError, RuntimeError) as error:
            reproduction.note("# refused at once: {}", request)
            return Reply(error=str(error), done=True)
        flight = _Flight(next(self._numbers), request, result, Reply())
        call = "result_{} = llm.generate_async({}, {}, **{})"
        reproduction.note(call, flight.number, request.prompt, params, options)
        self._has_sent = True
        self._sent.append(flight)
        self._open.append(flight)
        threading.Thread(target=self._read, args=[flight], daemon=True).start()
        return flight.reply

    def _read(self, flight: _Flight) -> None:
        try:
            for result in flight.result:
                self._updates.put((flight, reply_of(result)))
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
        reply = flight.reply
        if isinstance(update, Reply):
            if flight.request.streaming and flight.request.beams == 1:
                _count_chunks(reply.outputs, update.outputs)
            reply.outputs, reply.done = update.outputs, update.done
        elif type(update).__name__ == "RequestError":
            reply.error, reply.done = str(update), True
        else:
            raise update
        if reply.done and flight in self._open:
            self._open.remove(flight)

    def _give_up_on_dropped_requests(self) -> None:
        """PyTorch never answers a request that is aborted while it is queued.

        Requests start in order, so once a later one has ended, these have had their turn.
        """
        later = self._send(TextRequest([self._end_id], max_tokens=2))
        while not later.done:
            self.receive()
        while self._open and self._poll(QUIET_SECONDS):
            pass
        while any(_is_owed_an_answer(flight.reply) for flight in self._open):
            self.receive()
        self._open.clear()


class _SpeltIds:
    """A tokenizer for the phrases of `sampling_params`, which are spelt like "[5, 6]"."""

    def encode(self, text: str, **_: Any) -> Any:
        return json.loads(text)

    def decode(self, tokens: list[int], **_: Any) -> str:
        return ""


@contextmanager
def _able_to_encode(llm: Any, params: Any) -> Iterator[None]:
    """Before 1.0, the LLM hands `stop` and `bad` to its tokenizer even if it has none."""
    if not (hasattr(params, "setup") and (params.stop or params.bad) and llm.tokenizer is None):
        yield
        return
    llm._tokenizer = _SpeltIds()
    try:
        yield
    finally:
        llm._tokenizer = None


def _is_owed_an_answer(reply: Reply) -> bool:
    return not reply.cancelled or bool(reply.outputs)


def _count_chunks(before: list[Output], after: list[Output]) -> None:
    """Each step of a stream shows all tokens so far, which may only grow."""
    for old, new in zip(before or [Output(each.index) for each in after], after, strict=True):
        if new.tokens[: len(old.tokens)] != old.tokens:
            message = f"streamed output {new.index} was {old.tokens}, and then {new.tokens}"
            raise CheckFailed("wrong-token", message)
        added = len(new.tokens) - len(old.tokens)
        new.chunks = [*old.chunks, added] if added else old.chunks
        new.steps = len(new.chunks)


def _has_steps(llm: Any) -> bool:
    if getattr(llm.args, "backend", None) == "pytorch":
        return bool(llm.args.enable_iter_perf_stats)
    # To gather logits it runs in this process, where 1.3 fetches no statistics.
    return hasattr(llm, "get_stats") and not llm.args.gather_generation_logits
