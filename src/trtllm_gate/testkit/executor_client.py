"""The loop that every client of an Executor has, and a `Client` that is made of it.

It imports tensorrt_llm late, since pytest's controller loads this module and must not.
"""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit import reproduction
from trtllm_gate.testkit.checks import kv_events
from trtllm_gate.testkit.checks.outputs import Output, Reply
from trtllm_gate.testkit.checks.scenario import Step
from trtllm_gate.testkit.client import PATIENCE, Client, TextRequest

FINISH = {"END_ID": "stop", "STOP_WORDS": "stop", "LENGTH": "length", "CANCELLED": "cancelled"}


class Exchange:
    """Requests in flight. It fails unless each gets exactly one final response, and none after."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self.replies: dict[int, Reply] = {}
        self.open: set[int] = set()
        self.steps: list[Step] = []
        self._outputs: dict[tuple[int, int], Output] = {}
        executor.get_latest_iteration_stats()  # those of earlier requests

    def send(self, requests: list[Any]) -> list[int]:
        ids: list[int] = self.executor.enqueue_requests(requests)
        reproduction.note("{} = executor.enqueue_requests({})", ids, requests)
        self.replies |= {request_id: Reply() for request_id in ids}
        self.open |= set(ids)
        return ids

    def receive(self) -> None:
        """Wait for the next responses."""
        deadline = time.monotonic() + PATIENCE
        while not self._poll(seconds=1):
            if time.monotonic() > deadline:
                message = f"requests {sorted(self.open)} got no final response in {PATIENCE} s"
                raise CheckFailed("no-response", message)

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
        elif response.has_error():
            self.replies[request_id].error = response.error_msg
            self._close(request_id)
        else:
            self._add(request_id, response.result)

    def _refuse_unless_a_child_failed(self, response: Any) -> None:
        """When a step fails, each sequence of a request reports it under an id of its own."""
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
    """Send `requests` together. Gives their replies, and the statistics of the steps they took."""
    exchange = Exchange(executor)
    exchange.send(requests)
    return exchange.finish(), exchange.steps


def generate_one(executor: Any, request: Any) -> Reply:
    return generate(executor, [request])[0][0]


def last_step(executor: Any, request: Any) -> Step:
    """The last statistics of a short request, which show what an idle runtime holds on to."""
    (reply,), steps = generate(executor, [request])
    if reply.error or not steps:
        raise CheckFailed("response-error", f"a one-token request failed: {reply.error}")
    return steps[-1]


class ExecutorClient(Client):
    has_steps = True

    def __init__(self, executor: Any, max_batch_size: int) -> None:
        self.runtime, self.max_batch_size = executor, max_batch_size
        self._exchange: Exchange | None = None
        self._steps: list[Step] = []
        self._events: list[kv_events.Event] = []

    def send(self, requests: Sequence[TextRequest]) -> list[Reply]:
        exchange = self._exchange = self._exchange or Exchange(self.runtime)
        made = [_request_or_refusal(request) for request in requests]
        ids = iter(exchange.send([each for each in made if not isinstance(each, Reply)]))
        return [each if isinstance(each, Reply) else exchange.replies[next(ids)] for each in made]

    def receive(self) -> None:
        assert self._exchange, "no request is in flight"
        self._exchange.receive()

    def cancel(self, reply: Reply) -> None:
        assert self._exchange, "no request is in flight"
        reply.cancelled = True
        for request_id, each in self._exchange.replies.items():
            if each is reply:
                reproduction.note(f"executor.cancel_request({request_id})")
                self.runtime.cancel_request(request_id)

    def finish(self) -> None:
        if self._exchange:
            self._exchange.finish()
            self._steps += self._exchange.steps
            self._exchange = None

    def steps(self) -> list[Step]:
        steps, self._steps = self._steps, []
        return steps

    def events(self) -> list[kv_events.Event]:
        from trtllm_gate.testkit import compat

        manager = self.runtime.get_kv_cache_event_manager()
        while part := compat.latest_events(manager, seconds=0.3):
            self._events += map(kv_events.from_binding, part)
        return list(self._events)


def executor_request(request: TextRequest) -> Any:
    import tensorrt_llm.bindings.executor as trtllm
    import torch

    sampling = {"beam_width": request.beams, "num_return_sequences": request.n, **request.sampling}
    options = dict(request.options)
    if request.stop_words:
        options["stop_words"] = [list(word) for word in request.stop_words]
    if request.bad_words:
        options["bad_words"] = [list(word) for word in request.bad_words]
    if request.bias is not None:
        options["embedding_bias"] = request.bias
    if request.table is not None:
        options["prompt_tuning_config"] = trtllm.PromptTuningConfig(torch.from_numpy(request.table))
    if request.n == request.beams:
        del sampling["num_return_sequences"]  # that is its default
    return trtllm.Request(
        request.prompt,
        max_tokens=request.max_tokens,
        streaming=request.streaming,
        end_id=request.end_id,
        sampling_config=trtllm.SamplingConfig(**sampling),
        output_config=trtllm.OutputConfig(
            exclude_input_from_output=True,
            return_log_probs=request.log_probs,
            return_generation_logits=request.logits,
        ),
        **options,
    )


def _request_or_refusal(request: TextRequest) -> Any:
    """The bindings refuse some values at once, in a constructor."""
    try:
        return executor_request(request)
    except (RuntimeError, ValueError) as error:
        reproduction.note("# refused by a constructor: {}", request)
        return Reply(error=str(error), done=True)
