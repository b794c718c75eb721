"""The server as a `Client` of the shared scenarios. `detokenize: false` makes it show tokens."""

import queue
import threading
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.server import features
from trtllm_gate.testkit.clients.server.answers import Answer
from trtllm_gate.testkit.clients.steps import Step

if TYPE_CHECKING:  # it imports openai, which takes a second
    from trtllm_gate.testkit.clients.server.connection import Server


class ServerClient(Client):
    """A thread sends each request, so they may arrive in any order. To cancel is to disconnect."""

    has_steps = False  # each look at /metrics takes two seconds or more

    def __init__(self, server: "Server", max_batch_size: int) -> None:
        self.runtime, self.max_batch_size = server, max_batch_size
        self._open = 0
        self._updates: queue.Queue[tuple[Reply, Reply | Exception]] = queue.Queue()

    def ending_as_the_model_does(self, end_id: int) -> dict[str, Any]:
        """The server knows that token. Any `end_id` would have to go as a stop word."""
        return {"sampling": {"temperature": 0, "ignore_eos": False}}

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        replies = [Reply(request=request) for request in requests]
        for body, reply in zip([_body(each) for each in requests], replies, strict=True):
            self._open += 1
            threading.Thread(target=self._read, args=[body, reply], daemon=True).start()
        return replies

    def receive(self) -> None:
        """Each thread has a timeout of its own, so something always comes."""
        reply, update = self._updates.get()
        if isinstance(update, Exception):
            self._open -= 1
            raise update
        reply.outputs, reply.error, reply.done = update.outputs, update.error, update.done
        reply.error_kind, reply.is_refusal = update.error_kind, update.is_refusal
        if update.done:
            self._open -= 1

    def cancel(self, reply: Reply) -> None:
        """A stream is closed at its next chunk. Any other request runs to its end."""
        reply.cancelled = True

    def finish(self) -> None:
        while self._open:
            self.receive()

    def steps(self) -> list[Step]:
        return list(map(Step.from_json, self.runtime.get("/metrics"))) if self.has_steps else []

    @cached_property
    def with_statistics(self) -> "ServerClient":
        client = ServerClient(self.runtime, self.max_batch_size)
        client.has_steps = bool(self.runtime.settings.get("enable_iter_perf_stats"))
        return client

    def shows(self, feature: str) -> bool | None:
        settings = self.runtime.settings
        if feature == "graphs":
            return features.captures_graphs(self.runtime.start_log)
        if feature == "chunks":
            return features.takes_prompts_in_chunks(self, int(settings["max_num_tokens"]))
        return features.counts_cached_tokens(self) if feature == "reuse" else None

    def _read(self, body: dict[str, Any], reply: Reply) -> None:
        try:
            with closing(self.runtime.follow(**body)) as stream:
                for answer in stream:
                    self._updates.put((reply, _reply_of(answer, done=False)))
                    if reply.cancelled:
                        break
            self._updates.put((reply, _reply_of(answer, done=True)))
        except Exception as error:  # `receive` raises it, in the test's own thread
            self._updates.put((reply, error))


def _body(request: Request) -> dict[str, Any]:
    others = (request.bias, request.table)
    phrases = any(len(word) > 1 for word in request.stop_words)
    unfit = (phrases, request.beams > 1, request.bad_words, request.logits, request.options)
    if any(unfit) or any(each is not None for each in others):
        raise TypeError(f"the server cannot take this request: {request}")
    stops = [word[0] for word in request.stop_words]
    if request.end_id is not None:
        stops.append(request.end_id)
    return {
        "prompt": request.prompt,
        "max_tokens": request.max_tokens,
        "n": request.n,
        "stream": request.streaming,
        "detokenize": False,
        "stop_token_ids": stops,
        "include_stop_str_in_output": True,
        "ignore_eos": not stops,  # in 1.3 it would drop the stop tokens too
        **({"logprobs": 1} if request.log_probs else {}),
        **(request.sampling or {"temperature": 0}),
    }


def _reply_of(answer: Answer, *, done: bool) -> Reply:
    outputs = [
        Output(it.index, [*it.tokens], it.finishes[-1], [*it.chunks], log_probs=[*it.log_probs])
        for it in answer.choices.values()
    ]
    kind = f"HTTP {answer.status}" if answer.error else ""
    return Reply(outputs, answer.error, done, error_kind=kind, is_refusal=answer.is_refusal)
