"""The `gate` fixture's object: what fixtures may ask of the harness."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from filelock import BaseFileLock, FileLock

from trtllm_gate.plugin.failed_starts import FailedStarts
from trtllm_gate.plugin.options import cache_dir
from trtllm_gate.plugin.protocol import WorkerConfig
from trtllm_gate.plugin.worker.sharing import GpuShare
from trtllm_gate.records.run import Span
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.watchdog.deadlines import Clock
from trtllm_gate.watchdog.status_dir import StatusDir

# Not under TMPDIR or the cache, which differ between the users and jobs that share a GPU.
_LOCKS = Path("/tmp/trtllm-gate-locks")

MAX_OUTPUT_BYTES = 1 << 20


class Worker:
    def __init__(
        self, config: pytest.Config, worker_config: WorkerConfig, watched: bool = True
    ) -> None:
        self.runtime = worker_config.runtime
        self.cache_dir = cache_dir(config)
        self.run_dir = Path(worker_config.run_dir)
        self.build_timeout: float = config.getoption("build_timeout")
        self.clean_env = dict(os.environ)
        self.details: dict[str, str] = {}
        self.status_dir = StatusDir(Path(worker_config.status_dir))
        self.clock = Clock(self.status_dir, config.getoption("startup_timeout"), watched)
        self._gpu_ids = [self.runtime.devices[device] for device in worker_config.devices]
        self._gpus_in_use = 1
        self.failed_starts = FailedStarts(Path(worker_config.starts_dir))
        self.gpu_share = GpuShare(self.run_dir, self._gpu_ids)
        config.add_cleanup(self.gpu_share.close)

    def off_the_clock(self) -> AbstractContextManager[None]:
        """Suspend the deadline, for a wait or a job that has a limit of its own."""
        return self.clock.suspended()

    def use_gpus(self, count: int) -> None:
        """Say how many GPUs the coming test uses. It is not testable if this worker has fewer."""
        if count > max(1, len(self._gpu_ids)):
            here = len(self.runtime.devices)
            if count > here:
                not_testable(f"it needs {count} GPUs, and this machine has {here}")
            not_testable(f"it needs {count} GPUs in one worker: pass --gpus-per-worker={count}")
        self._gpus_in_use = count

    @contextmanager
    def gpu_turn(self) -> Iterator[None]:
        """Be the only one on this machine to build or start something on this test's GPUs."""
        with ExitStack() as locks:
            with self.off_the_clock():
                # All workers lock in one order, or two of them could wait for each other.
                for gpu_id in sorted(self._gpu_ids[: self._gpus_in_use]):
                    locks.enter_context(_lock_of(gpu_id))
            yield

    def note_model(self, name: str, digest: str) -> None:
        """Record a model's weights. Runs with different weights are not compared."""
        self.status_dir.add_note("model", name=name, digest=digest)

    def note_details(self, details: Mapping[str, str]) -> None:
        """From a runtime fixture: record what it runs on, with each test that uses it."""
        self.details = dict(details)

    def note_build(self, name: str, seconds: float, cached: bool) -> None:
        self.status_dir.add_note("build", test=self.clock.test, span=Span(name, seconds, cached))

    def note_start(self, name: str, seconds: float) -> None:
        self.status_dir.add_note("start", test=self.clock.test, span=Span(name, seconds))


@cache
def _lock_of(gpu_id: str) -> BaseFileLock:
    """One object for each GPU, so that a turn can be taken within a turn."""
    with suppress(FileExistsError):
        _LOCKS.mkdir()
        _LOCKS.chmod(0o777)
    return FileLock(_LOCKS / f"gpu-{gpu_id}.lock", mode=0o666)


WORKER = pytest.StashKey[Worker]()
EARLIER_TRIES = pytest.StashKey[int]()


@pytest.fixture(scope="session")
def gate(pytestconfig: pytest.Config) -> Worker:
    """The runtime's identity, the run's folders, the clock and the GPU lock."""
    return pytestconfig.stash[WORKER]


@pytest.fixture
def earlier_tries(request: pytest.FixtureRequest) -> Callable[[], int]:
    """How often this test has been mistimed. Add it to a seed for prompts that no cache has."""
    return lambda: request.node.stash.get(EARLIER_TRIES, 0)


@pytest.fixture
def record_output(
    request: pytest.FixtureRequest, gate: Worker, earlier_tries: Callable[[], int]
) -> Callable[[str, object], None]:
    """Store small JSON data, such as token lists, with this test's result.

    Only a test's first try is stored, so that a name means the same output in every run.
    """

    def record(name: str, value: object) -> None:
        try:
            size = len(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise ValueError(f"output {name!r} is not JSON data: {error}") from error
        if size > MAX_OUTPUT_BYTES:
            raise ValueError(f"output {name!r} is {size} bytes; the limit is {MAX_OUTPUT_BYTES}")
        if not earlier_tries():
            gate.status_dir.add_note("output", test=request.node.nodeid, name=name, value=value)

    return record
