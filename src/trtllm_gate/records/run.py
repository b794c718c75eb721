"""The run record, `run.json`: all that a verdict needs to know about one run of the suite.

A field with a default can be added without a new format, since readers ignore what they don't know.
"""

import json
import re
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import decode, write_json

FORMAT = 1
FILE_NAME = "run.json"
MAX_BYTES = 256 << 20
OWN_TESTS = "tests/own/"  # how the ids of a user's own tests begin
SWITCH_CASE = "switch:"  # how a case begins that only the releases with that switch have
INSTALLED = "installed"

# The kinds of target. Runs are compared only with others of their own kind.
REAL, SOURCE, SIMULATOR = "real", "source", "simulator"
SOURCE_PREFIX = "source:"

NOT_TESTABLE = "not-testable"
"""The signature of a `not-applicable` attempt whose test this target cannot run."""
NO_TEST = "with no test"
"""In the reason of such an attempt, these words say that the gap is the suite's own."""


class Outcome(str, Enum):
    PASSED = "passed"
    FAILED = "failed"
    CRASHED = "crashed"
    HUNG = "hung"
    UNSUPPORTED = "unsupported"
    NOT_APPLICABLE = "not-applicable"
    SKIPPED = "skipped"

    @property
    def died(self) -> bool:
        return self in (Outcome.CRASHED, Outcome.HUNG)

    @property
    def failing(self) -> bool:
        return self is Outcome.FAILED or self.died


@dataclass(frozen=True)
class Runtime:
    """The TensorRT-LLM that was really imported."""

    version: str
    simulated: bool
    build_id: str
    gpu: str
    capabilities: frozenset[str]
    stock: bool = False
    gpu_id: str = ""
    package_dir: str = ""
    versions: dict[str, str] = field(default_factory=dict)  # libraries, `cuda` and `driver`
    devices: dict[str, str] = field(default_factory=dict)  # CUDA_VISIBLE_DEVICES entry: GPU id
    kind: str = ""
    """REAL, SOURCE or SIMULATOR. `simulated` is true for both of the last two."""
    parts: dict[str, str] = field(default_factory=dict)
    """For a source target: which code was `upstream`'s, and which was `ours`."""
    from_pythonpath: bool = False
    """It was found through PYTHONPATH or the working folder, not in the environment itself."""

    def __post_init__(self) -> None:
        """`simulated` has the last word, since older records and their readers have only that."""
        if not self.simulated:
            object.__setattr__(self, "kind", REAL)
        elif self.kind in ("", REAL):
            object.__setattr__(self, "kind", SIMULATOR)


@dataclass(frozen=True)
class Failure:
    """A further check that failed in a test which went on."""

    signature: str
    message: str = ""
    known_issue: str = ""


@dataclass
class Attempt:
    outcome: Outcome
    signature: str = ""
    message: str = ""
    known_issue: str = ""
    capability: str = ""
    configuration: str = ""
    seconds: float = 0.0
    log: str = ""
    outputs: dict[str, Any] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)  # `backend`, `sampler`, `kv_manager`
    errors: list[str] = field(default_factory=list)
    """The kinds of error with which the release answered, such as `RequestError` or `HTTP 400`."""
    also: list[Failure] = field(default_factory=list)
    """The test's other failures, besides the one that `signature` names."""
    in_start: bool = False
    """It failed because its runtime did not start."""

    @property
    def parts(self) -> list["Attempt"]:
        """The attempt, with each of its other failures as an attempt of its own."""
        if not self.also:
            return [self]
        alone = replace(self, also=[])
        return [alone, *(replace(alone, outcome=Outcome.FAILED, **vars(it)) for it in self.also)]

    @staticmethod
    def of(parts: list["Attempt"]) -> "Attempt":
        """The attempt that has these `parts`."""
        also = [Failure(part.signature, part.message, part.known_issue) for part in parts[1:]]
        return replace(parts[0], also=also)

    @property
    def names_a_gap(self) -> bool:
        """It lists what the release has and no test covers, such as new sampling options."""
        return self.not_testable and NO_TEST in self.message

    @property
    def not_testable(self) -> bool:
        return self.outcome is Outcome.NOT_APPLICABLE and self.signature == NOT_TESTABLE


@dataclass
class Result:
    """One selected test. It has no attempt until it has run.

    Attempts beyond `Run.repeats` are retries of a failure, made with no other worker on the GPU.
    """

    area: str
    attempts: list[Attempt] = field(default_factory=list)
    needs: list[str] | None = None
    """The capabilities that the test needs. Older records do not say."""
    setup: str = ""
    """The name of the runtime configuration that it runs on."""
    service: str = ""
    """The service of the policy that it belongs to."""
    own_input: bool = False
    """It runs on something that the user gave, such as options, a recipe, a model or clips."""

    @property
    def setup_name(self) -> str:
        """Older records have only the key of the configuration, which is unique within a run."""
        return self.setup or (self.attempts[0].configuration if self.attempts else "")

    @property
    def decisive(self) -> Attempt | None:
        """The worst attempt: a retry never turns a failure into a pass."""
        if len(self.attempts) == 1:
            return self.attempts[0]
        return max(self.attempts, key=_severity, default=None)

    @property
    def intermittent(self) -> bool:
        outcomes = {attempt.outcome for attempt in self.attempts}
        return Outcome.PASSED in outcomes and any(outcome.failing for outcome in outcomes)


def _severity(attempt: Attempt) -> tuple[object, ...]:
    outcome = attempt.outcome
    unexplained = outcome.failing and not attempt.known_issue
    worst_first = unexplained, outcome.died, outcome.failing, outcome is not Outcome.PASSED
    return *worst_first, outcome.value, attempt.signature  # ties must not depend on the order


@dataclass(frozen=True)
class Problem:
    """Something that went wrong with the run as a whole.

    After `install-failed`, `import-failed` or `probe-failed` there is no runtime and no test.
    """

    kind: str
    message: str
    signature: str = ""


@dataclass(frozen=True)
class Issue:
    """A known issue that applies to this runtime, with the selected tests that it lists."""

    id: str
    feature: str
    link: str
    evidence: str
    tests: list[str]
    intermittent: bool = False
    presumed: bool = False
    """This release is in the issue's range, but is not one of those on which it was seen."""
    seen: list[str] = field(default_factory=list)
    fix: str = ""


@dataclass(frozen=True)
class Span:
    """Time spent on an engine build or a runtime start."""

    name: str
    seconds: float
    cached: bool = False


@dataclass(frozen=True)
class Service:
    """How one of the team's services was run."""

    command: str = ""
    changed: list[str] = field(default_factory=list)
    """A short sentence for each thing that the gate changed in it."""


@dataclass
class Run:
    target: str
    suite: str
    complete: bool
    runtime: Runtime | None
    tests: dict[str, Result]
    selection: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # those that a test needs to run as it did
    own_paths: list[str] = field(default_factory=list)  # where the user's own tests were found
    started: str = ""
    seconds: float = 0.0
    workers: int = 0
    problems: list[Problem] = field(default_factory=list)
    known_issues: list[Issue] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)
    builds: list[Span] = field(default_factory=list)
    starts: list[Span] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """What the suite has and this run did not select: test ids, or files that were not read."""
    extended_off: int = 0
    """How many `extended` tests were off by default. They are not in `left_out`."""
    inputs: dict[str, str] = field(default_factory=dict)
    """A digest of each of the user's files that shapes or judges a test."""
    repeats: int = 1
    """How many times every test was to run."""
    services: dict[str, Service] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """Only a run that imported nothing is taken at its target's word."""
        return self.runtime.kind if self.runtime else kind_of(self.target)

    @property
    def partial(self) -> bool:
        return bool(self.selection or self.left_out)

    def decisive(self) -> dict[str, Attempt]:
        """The attempt that counts, for each test that has one."""
        return {test: at for test, result in self.tests.items() if (at := result.decisive)}


def save_run(run: Run, folder: Path) -> None:
    write_json(folder / FILE_NAME, {"format": FORMAT, **vars(run)})


def load_run(folder: Path) -> Run:
    path = folder / FILE_NAME
    data = _read(path)
    found = data.get("format") if isinstance(data, dict) else None
    if type(found) is not int or found < 1:
        raise InputError(f"{path}: not a run record of trtllm-gate")
    if found > FORMAT:
        raise InputError(f"{path}: format {found} is newer than {FORMAT}; upgrade trtllm-gate")
    try:
        return decode(Run, data)
    except ValueError as error:
        raise InputError(f"{path}: damaged run record: {error}") from error


def _read(path: Path) -> object:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: truncated or not JSON: {error}") from error


def kind_of(target: str) -> str:
    if target.startswith(SOURCE_PREFIX):
        return SOURCE
    return SIMULATOR if is_simulator(target) else REAL


def is_simulator(text: str) -> bool:
    return re.match(r"sim(?:$|[:+])", text) is not None
