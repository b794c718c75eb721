"""From logits to the next token, and when a sequence ends."""

import numpy as np
import torch

from trtllm_gate.simulator.runtime.job import Beam, FinishReason, Job, Logits, Sequence
from trtllm_gate.simulator.runtime.settings import Settings


def log_softmax(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max()
    return shifted - np.log(np.exp(shifted).sum())  # type: ignore[no-any-return]


class Sampler:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._shared_random = np.random.default_rng(42)

    def extend(self, sequence: Sequence, logits: Logits) -> int:
        """Choose the next token, and add it."""
        job, beam = sequence.job, sequence.beams[0]
        if job.processor is not None:
            job.processor(job.id, torch.from_numpy(logits)[None, None], [beam.tokens], None, None)
        candidates = self.candidates(job, logits)
        token = self.draw(sequence, candidates, logits[candidates] / (job.temperature or 1))
        if job.wants_logits:
            beam.logits.append(logits)
        if job.best_log_probs:
            best = np.argsort(-logits)[: job.best_log_probs].tolist()
            sequence.best_log_probs.append({t: self.log_prob(job, logits, t) for t in best})
        log_prob = self.log_prob(job, logits, token) if job.wants_log_probs else 0.0
        self.append(job, beam, token, log_prob)
        return token

    def candidates(self, job: Job, logits: Logits) -> list[int]:
        """The top-k tokens, cut to the fewest that hold top-p of their probability."""
        if job.top_k == 1 or job.temperature == 0 or not (job.top_k or job.top_p):
            return [int(logits.argmax())]
        best = np.argsort(-logits)[: job.top_k or None]
        mass = np.exp(log_softmax(logits[best] / (job.temperature or 1))).cumsum()
        return list(best[: mass.searchsorted(job.top_p or 1.0) + 1].tolist())

    def draw(self, sequence: Sequence, candidates: list[int], scores: Logits) -> int:
        if len(candidates) == 1:
            return candidates[0]
        random = sequence.random if self.settings.cpp_sampler else self._shared_random
        return candidates[int((scores + random.gumbel(size=len(scores))).argmax())]

    def log_prob(self, job: Job, logits: Logits, token: int) -> float:
        scores = log_softmax(logits / (job.temperature or 1))
        if self.settings.normalizes_log_probs and job.top_k:
            scores = scores - np.logaddexp.reduce(np.sort(scores)[-job.top_k :])
        return float(scores[token])

    def append(self, job: Job, beam: Beam, token: int, log_prob: float) -> None:
        if token != job.end_id or self.settings.pytorch:
            beam.tokens.append(token)
            beam.log_probs.append(log_prob)
        beam.score += log_prob
        beam.finish = self.finish_reason(job, beam, token)

    def finish_reason(self, job: Job, beam: Beam, token: int) -> FinishReason:
        if token == job.end_id:
            return FinishReason.END_ID
        if len(beam.tokens) - len(job.prompt) >= job.max_tokens:
            return FinishReason.LENGTH
        if any(beam.tokens[-len(word) :] == word for word in job.stop_words):
            return FinishReason.STOP_WORDS
        return FinishReason.NOT_FINISHED
