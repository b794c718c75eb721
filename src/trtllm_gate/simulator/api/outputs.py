"""What the `LLM` class returns."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.api.sampling_params import SamplingParams
from trtllm_gate.simulator.runtime.results import Response
from trtllm_gate.simulator.runtime.server import RequestLoop
from trtllm_gate.standins.bindings.enums import FinishReason
from trtllm_gate.standins.bindings.results import Result

REASONS = {"END_ID": "stop", "STOP_WORDS": "stop", "LENGTH": "length", "CANCELLED": "cancelled"}


class RequestError(RuntimeError):
    pass


@dataclass
class Logprob:
    logprob: float


@dataclass
class CompletionOutput:
    index: int
    token_ids: list[int] = field(default_factory=list)
    logprobs: list[Any] = field(default_factory=list)
    cumulative_logprob: float | None = None
    finish_reason: str | None = None
    stop_reason: int | None = None
    generation_logits: Tensor | None = None


class RequestOutput:
    def __init__(self, server: RequestLoop, request_id: int, params: SamplingParams) -> None:
        self._server, self._id, self._params = server, request_id, params
        self._outputs = [CompletionOutput(index) for index in range(params.best_of)]
        self._pending: deque[Response] = deque()
        self._done = False

    @property
    def finished(self) -> bool:
        return self._done

    @property
    def outputs(self) -> list[CompletionOutput]:
        if self._params.use_beam_search or self._params.n == self._params.best_of:
            return self._outputs[: self._params.n]
        ranked = sorted(self._outputs, key=lambda output: -(output.cumulative_logprob or 0))
        for index, output in enumerate(ranked):
            output.index = index
        return ranked[: self._params.n]

    def result(self) -> "RequestOutput":
        while not self._done:
            self._step()
        return self

    def __iter__(self) -> Iterator["RequestOutput"]:
        while not self._done:
            self._step()
            yield self

    if DIALECT.pytorch_backend:

        def abort(self) -> None:
            self._server.cancel(self._id)

    def _step(self) -> None:
        if not self._pending:
            self._pending += self._server.responses(None, self._id)
        response = self._pending.popleft()
        if response.has_error():
            self._done = True
            raise RequestError(response.error_msg)
        result = response.result
        self._done = result.is_final
        for beam in range(len(result.output_token_ids)):
            self._update(self._outputs[result.sequence_index + beam], result, beam)

    def _update(self, output: CompletionOutput, result: Result, beam: int) -> None:
        output.token_ids.extend(result.output_token_ids[beam])
        if result.log_probs and result.cum_log_probs:
            output.cumulative_logprob = result.cum_log_probs[beam]
            output.logprobs = result.log_probs[beam]
            if DIALECT.pytorch_backend:
                pairs = zip(output.token_ids, output.logprobs, strict=True)
                output.logprobs = [{token: Logprob(value)} for token, value in pairs]
                for entry, best in zip(output.logprobs, result._best_log_probs or [], strict=False):
                    entry.update({token: Logprob(value) for token, value in best.items()})
        if result.generation_logits is not None:
            output.generation_logits = result.generation_logits[beam, : len(output.token_ids)]
        if result.is_sequence_final:
            self._finish(output, result.finish_reasons[beam])

    def _finish(self, output: CompletionOutput, reason: FinishReason) -> None:
        output.finish_reason = REASONS[reason.name]
        if reason is FinishReason.STOP_WORDS:
            words = self._params._get_stop_words()
            word = next(word for word in words if output.token_ids[-len(word) :] == word)
            output.stop_reason = word[-1]
            if not self._params.include_stop_str_in_output:
                del output.token_ids[-len(word) :]
