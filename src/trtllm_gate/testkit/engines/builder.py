"""Builds each engine once, for all workers and for later runs.

An engine is cached under a key of the runtime's build, the GPU model, the flags and the
checkpoint's contents. It is built under a lock, and its checksum is verified before each use. A
build that fails is tried only once in a run.
"""

import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.storage.cache import Entry
from trtllm_gate.testkit.engines.command import trtllm_build
from trtllm_gate.testkit.engines.recipe import Recipe
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.testkit.models.weights import digest_of

LOG_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Built:
    path: Path
    cached: bool
    seconds: float


@dataclass(frozen=True)
class EngineBuilder:
    cache_dir: Path
    log_dir: Path  # this run's; it also remembers which builds failed
    runtime_build: str
    gpu: str
    env: Mapping[str, str]
    timeout: float
    gpu_turn: Callable[[], AbstractContextManager[object]] = nullcontext

    def build(self, recipe: Recipe, part: str, checkpoint: Checkpoint) -> Built:
        """Build one part of a recipe, unless the cache has it.

        The key leaves out the recipe's name, so that recipes share the parts they agree on.
        """
        key = {
            "runtime": self.runtime_build,
            "gpu": self.gpu,
            "flags": list(recipe.flags[part]),
            "quantization": recipe.quantization,
            "checkpoint": digest_of(checkpoint.config, checkpoint.tensors),
        }
        entry, began = Entry(self.cache_dir, key), time.monotonic()

        def make(output: Path) -> None:
            nonlocal began
            self._refuse_a_second_try(entry)
            with self.gpu_turn(), tempfile.TemporaryDirectory(dir=output) as folder:
                began = time.monotonic()
                checkpoint.save(Path(folder), quantization=recipe.quantization)
                self._run(entry, f"{recipe.name}/{part}", Path(folder), output)

        cached = not entry.ensure(make)
        return Built(entry.path, cached, time.monotonic() - began)

    def _run(self, entry: Entry, name: str, checkpoint: Path, output: Path) -> None:
        self.log_dir.mkdir(parents=True, exist_ok=True)
        log, flags = self.log_dir / f"{entry.name}.log", entry.key["flags"]
        try:
            trtllm_build(flags, checkpoint, output, log=log, env=self.env, timeout=self.timeout)
        except CheckFailed as failure:
            tail = _tail(log)
            summary = f"building {name}: {failure}: {_last_error(tail)}\nIts log is {log}"
            self._failure_note(entry).write_text(f"{failure.signature}\n{summary}")
            raise CheckFailed(failure.signature, f"{summary}, and ends:\n{tail}") from None

    def _refuse_a_second_try(self, entry: Entry) -> None:
        if (note := self._failure_note(entry)).exists():
            signature, _, summary = note.read_text().partition("\n")
            raise CheckFailed(signature, f"earlier in this run, {summary}")

    def _failure_note(self, entry: Entry) -> Path:
        return self.log_dir / f"{entry.name}.failed"


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LOG_TAIL_BYTES))
        return file.read().decode(errors="replace").strip()


def _last_error(tail: str) -> str:
    lines = tail.splitlines() or ["its log is empty"]
    return next((line for line in reversed(lines) if "error" in line.lower()), lines[-1])
