"""The responses that the runtime gives."""

import numpy as np
import torch

from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.standins.bindings.results import Result
from trtllm_gate.standins.errors import check


class Response:
    def __init__(self, request_id: int, outcome: Result | str) -> None:
        self._request_id, self._outcome = request_id, outcome

    @property
    def request_id(self) -> int:
        return self._request_id

    def has_error(self) -> bool:
        return isinstance(self._outcome, str)

    @property
    def error_msg(self) -> str:
        check(self.has_error(), "Cannot get the error message for a response without error")
        return str(self._outcome)

    @property
    def result(self) -> Result:
        if isinstance(self._outcome, str):
            raise RuntimeError("Cannot get the result for a response with an error")
        return self._outcome


class Reporter:
    def responses(self, sequence: Sequence) -> list[Response]:
        """One when the sequence has ended, or streams and has new tokens."""
        if sequence.finished:
            sequence.unfinished.discard(sequence.index)
        elif not (sequence.job.streaming and sequence.length > sequence.sent):
            return []
        response = Response(sequence.job.id, self.result(sequence))
        sequence.sent = sequence.length
        return [response]

    def result(self, sequence: Sequence) -> Result:
        job = sequence.job
        beams = sequence.beams[: job.n]
        start = 0 if job.echoes_prompt and not job.streaming else sequence.sent
        result = Result(
            output_token_ids=[beam.tokens[start:] for beam in beams],
            finish_reasons=[beam.finish for beam in beams],
            sequence_index=sequence.index,
            is_sequence_final=sequence.finished,
            is_final=not sequence.unfinished,
            decoding_iter=sequence.steps,
        )
        if job.wants_log_probs:
            result.log_probs = [list(beam.log_probs) for beam in beams]
            result.cum_log_probs = [beam.score for beam in beams]
            result._best_log_probs = list(sequence.best_log_probs)  # for the LLM class
        if job.wants_logits and beams[0].logits:
            rows = [torch.from_numpy(np.stack(beam.logits)) for beam in beams]
            result.generation_logits = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        return result
