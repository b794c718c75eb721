"""What the controller and its workers tell each other."""

from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.records.run import Attempt, Problem, Runtime
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.util.digest import short_digest

STARTING = "the runtime's start"
THIS_PROCESS = "main"
"""The worker's name when the controller runs the tests itself."""


def abandon(work_dir: Path, configuration: str) -> None:
    """Tell this machine's workers not to start that runtime again."""
    _flag(work_dir, configuration).touch()


def check_not_abandoned(work_dir: Path, configuration: str) -> None:
    __tracebackhide__ = True
    if _flag(work_dir, configuration).exists():
        raise CheckFailed("not-run", f"not run, because the runtime {configuration} keeps dying")


def _flag(work_dir: Path, configuration: str) -> Path:
    return work_dir / f"abandoned-{short_digest(configuration)}"


@dataclass(frozen=True)
class WorkerConfig:
    """What the controller tells a new worker."""

    runtime: Runtime
    path: list[str]
    run_dir: str
    status_dir: str
    starts_dir: str
    """Where the failed starts are kept."""
    devices: list[str]
    """This worker's GPUs, as CUDA_VISIBLE_DEVICES names them."""
    has_terminal: bool = False
    """Whether a breakpoint may use the controller's standard input and output."""


@dataclass(frozen=True)
class Description:
    """One selected test. `Result` in records/run.py describes the first four fields."""

    needs: list[str]
    setup: str
    service: str = ""
    own_input: bool = False
    engine: str = ""
    """What must be built for it. Tests that have the same one here share the build."""
    can_run: bool = True
    """The target has all that it needs."""
    alone: bool = False
    ends_runtime: bool = False


@dataclass(frozen=True)
class Collected:
    """What a worker found out by collecting the tests. records/run.py describes the fields."""

    tests: dict[str, Description]
    left_out: list[str]
    extended_off: int
    inputs: dict[str, str]
    problems: list[Problem]


@dataclass(frozen=True)
class Progress:
    """Travels with each report, from the worker to the controller."""

    attempt: Attempt
    configuration: str
    log_start: int
    log_end: int
