"""In-flight batching: each step lets new requests in, and finished ones out."""

from collections import deque

import torch

from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.runtime.admission import Admission
from trtllm_gate.simulator.runtime.job import Job, Sequence, sequences_of
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.simulator.runtime.results import Reporter, Response
from trtllm_gate.simulator.runtime.scheduler import Scheduler
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins.bindings.enums import FinishReason
from trtllm_gate.standins.bindings.results import (
    InflightBatchingStats,
    IterationStats,
    KvCacheStats,
)
from trtllm_gate.standins.errors import log


class Batcher:
    def __init__(self, settings: Settings, decoder: Engine, encoder: Engine | None) -> None:
        self.settings = settings
        self.model = Model(settings, decoder, encoder)
        self.memory = self.model.memory
        self.admission = Admission(settings, decoder, encoder)
        self.scheduler = Scheduler(settings, self.memory.cache, self.memory.cross_cache)
        self.reporter = Reporter()
        self.queued: deque[Job] = deque()
        self.active: list[Sequence] = []
        self.responses: list[Response] = []
        self.stats: list[IterationStats] = []

    @property
    def busy(self) -> bool:
        return bool(self.queued or self.active)

    def admit(self) -> None:
        while self.queued and self.has_room(self.queued[0]):
            job = self.queued.popleft()
            try:
                self.admission.admit(job)
                self.active += sequences_of(job)
            except (RuntimeError, AssertionError) as error:
                self._refuse([job.id], f"Encountered an error when fetching new request: {error}")

    def has_room(self, job: Job) -> bool:
        """One that could never fit need not wait to be refused."""
        size = self.settings.max_batch_size
        return job.slots > size or len(self.active) + job.slots <= size

    def cancel(self, request_id: int) -> bool:
        found = [sequence for sequence in self.active if sequence.job.id == request_id]
        for beam in (beam for sequence in found for beam in sequence.beams):
            beam.finish = FinishReason.CANCELLED
        self.report(found)
        return bool(found)

    @torch.inference_mode()
    def step(self) -> None:
        paused = self.scheduler.to_pause(self.active) if self.settings.may_pause else []
        for sequence in paused:
            self.memory.pause(sequence)
        shares = self.scheduler.shares(self.scheduler.fitting(self.active))
        assert shares, "fail to schedule any pending request, probably run out of resource."
        context = [share for sequence, share in shares.items() if not sequence.generating]
        self.model.step(shares)
        counts = len(shares), len(context), len(shares) - len(context), len(paused), sum(context)
        if self.settings.pytorch:  # it frees what has ended first, and writes no record when idle
            self.report(list(shares))
            self.record(InflightBatchingStats(*counts))
        else:
            self.record(InflightBatchingStats(*counts))
            self.report(list(shares))

    def report(self, sequences: list[Sequence]) -> None:
        for sequence in sequences:
            self.responses += self.reporter.responses(sequence)
            if sequence.finished:
                self.memory.finish(sequence)
                self.active.remove(sequence)
        if sequences and not self.active and not self.settings.pytorch:
            self.record(InflightBatchingStats())

    def fail_active(self, message: str) -> None:
        """An error in a step fails every active request, whichever of them caused it."""
        for sequence in self.active:
            self.memory.release(sequence)  # its blocks' contents are in doubt, so none is stored
        self._refuse([sequence.job.id for sequence in self.active], message)
        self.active = []
        self.record(InflightBatchingStats())

    def record(self, batch: InflightBatchingStats) -> None:
        cache, cross = self.memory.cache, self.memory.cross_cache
        record = IterationStats(
            num_queued_requests=len(self.queued),
            kv_cache_stats=KvCacheStats(**vars(cache.stats())),
            cross_kv_cache_stats=KvCacheStats(**vars(cross.stats())) if cross else None,
            inflight_batching_stats=batch,
        )
        self.stats.append(record)

    def _refuse(self, request_ids: list[int], message: str) -> None:
        log("ERROR", message)
        self.responses += [Response(id_, message) for id_ in dict.fromkeys(request_ids)]
