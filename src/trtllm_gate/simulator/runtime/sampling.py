"""Applies the stand-ins' sampler to a sequence, and keeps what the request wants to know."""

import numpy as np
import torch

from trtllm_gate.simulator.runtime.job import Beam, Job, Sequence
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins import sampler
from trtllm_gate.standins.bindings.enums import FinishReason
from trtllm_gate.standins.sampler import Logits


class Sampler:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._shared_random = np.random.default_rng(42)

    def extend(self, sequence: Sequence, logits: Logits) -> int:
        """Choose the next token, and add it."""
        job, beam = sequence.job, sequence.beams[0]
        if job.processor is not None:
            job.processor(job.id, torch.from_numpy(logits)[None, None], [beam.tokens], None, None)
        scores = sampler.adjusted(job, logits, beam.tokens, len(job.prompt))
        random = sequence.random if self.settings.cpp_sampler else self._shared_random
        token = self.draw(job, scores, random.random())
        if job.wants_logits:
            beam.logits.append(logits)
        if job.best_log_probs:
            best = np.argsort(-scores)[: job.best_log_probs].tolist()
            sequence.best_log_probs.append({t: self.log_prob(job, scores, t) for t in best})
        log_prob = self.log_prob(job, scores, token) if job.wants_log_probs else 0.0
        self.append(job, beam, token, log_prob)
        return token

    def draw(self, job: Job, scores: Logits, uniform: float) -> int:
        return sampler.draw(job, scores, uniform)

    def log_prob(self, job: Job, scores: Logits, token: int) -> float:
        values = sampler.log_probabilities(job, scores)
        if self.settings.normalizes_log_probs and job.top_k:
            values -= np.logaddexp.reduce(np.sort(values)[-job.top_k :])
        return float(values[token])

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
        if job.stops(beam.tokens):
            return FinishReason.STOP_WORDS
        return FinishReason.NOT_FINISHED
