"""The loop that every user of an Executor has: enqueue requests, and gather their responses."""

import itertools
from datetime import timedelta
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.data import Variable
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.steps import Step
from trtllm_gate.testkit.clients.waiting import wait_for

FINISH = {"END_ID": "stop", "STOP_WORDS": "stop", "LENGTH": "length", "CANCELLED": "cancelled"}
# The Executor has two kinds of error. The first costs one request, and the second its whole batch.
REFUSAL, FAILED_STEP = "refusal on admission", "failed step"

_numbers = itertools.count(1)


class Exchange:
    """Requests in flight. It fails unless each gets exactly one final response, and none after."""

    def __init__(self, executor: Any, steps: list[Step] | None = None) -> None:
        """The statistics of the requests' steps are added to `steps`."""
        self.executor = executor
        self.replies: dict[int, Reply] = {}
        self.open: set[int] = set()
        self.steps = [] if steps is None else steps
        self._names: dict[int, str] = {}  # of the requests, in the call log
        self._outputs: dict[tuple[int, int], Output] = {}
        executor.get_latest_iteration_stats()  # those of earlier requests

    def send(self, requests: list[Any]) -> list[Reply]:
        """Enqueue upstream's own requests. Gives their replies, which are still empty."""
        name = f"ids_{next(_numbers)}"
        statement = f"{name} = executor.enqueue_requests"
        ids = log.call(statement, self.executor.enqueue_requests, requests)
        self._names |= {request_id: f"{name}[{at}]" for at, request_id in enumerate(ids)}
        self.replies |= {request_id: Reply() for request_id in ids}
        self.open |= set(ids)
        return [self.replies[request_id] for request_id in ids]

    def cancel(self, reply: Reply) -> None:
        reply.cancelled = True
        for request_id, each in self.replies.items():
            if each is reply:
                log.note_call("executor.cancel_request", Variable(self._names[request_id]))
                self.executor.cancel_request(request_id)

    def receive(self) -> None:
        """Wait for the next responses."""
        wait_for(self._poll, f"requests {sorted(self.open)}")

    def finish(self) -> list[Reply]:
        """Wait for all requests to end. Gives their replies, in the order they were sent."""
        while self.open:
            self.receive()
        self._poll(seconds=0.01)
        return list(self.replies.values())

    def _poll(self, seconds: float) -> bool:
        responses = self.executor.await_responses(timeout=timedelta(seconds=seconds))
        for response in responses:
            self._take(response)
        self.steps += map(Step.from_binding, self.executor.get_latest_iteration_stats())
        return bool(responses)

    def _take(self, response: Any) -> None:
        request_id = response.request_id
        if request_id not in self.open:
            self._refuse_unless_a_child_failed(response)
            return
        reply = self.replies[request_id]
        if response.has_error():
            reply.error, reply.error_kind = response.error_msg, kind_of_error(response.error_msg)
            reply.is_refusal = reply.error_kind == REFUSAL
            self._close(request_id)
        else:
            self._add(request_id, response.result)
        log.note_reply(self._names[request_id], reply)

    def _refuse_unless_a_child_failed(self, response: Any) -> None:
        """Fail on a response to a request that is not open.

        When a step fails, each sequence of a request reports it under an id of its own.
        """
        if response.has_error() and response.request_id not in self.replies:
            return
        message = f"request {response.request_id} got a response after its final one"
        raise CheckFailed("extra-response", message)

    def _add(self, request_id: int, result: Any) -> None:
        for beam, tokens in enumerate(result.output_token_ids):
            key = request_id, result.sequence_index + beam
            if key not in self._outputs:
                self._outputs[key] = Output(index=key[1])
                self.replies[request_id].outputs.append(self._outputs[key])
            _update(self._outputs[key], tokens, result, beam)
            if result.is_sequence_final:
                del self._outputs[key]  # so that a second one with this index is counted
        if result.is_final:
            self._close(request_id)

    def _close(self, request_id: int) -> None:
        self.open.remove(request_id)
        self.replies[request_id].done = True


def kind_of_error(message: str) -> str:
    """`REFUSAL` if the Executor turned the request down on admission, and said why."""
    _, _, reason = message.partition("error when fetching new request:")
    return REFUSAL if reason.strip() else FAILED_STEP


def _update(output: Output, tokens: list[int], result: Any, beam: int) -> None:
    output.tokens += tokens
    output.chunks.append(len(tokens))
    output.steps = result.decoding_iter
    if result.finish_reasons:
        output.finish = FINISH.get(result.finish_reasons[beam].name)
    if result.log_probs:
        output.log_probs, output.score = result.log_probs[beam], result.cum_log_probs[beam]
    if result.generation_logits is not None:
        output.logits = result.generation_logits[beam, : len(tokens)].float().cpu().numpy()


def generate(executor: Any, requests: list[Any]) -> tuple[list[Reply], list[Step]]:
    """Send upstream's own requests together. Gives their replies, and their steps' statistics."""
    exchange = Exchange(executor)
    exchange.send(requests)
    return exchange.finish(), exchange.steps
