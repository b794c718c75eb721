"""Command-line options, ini options and markers."""

import argparse
import math
from pathlib import Path

import pytest

from trtllm_gate.records.known_issues import KnownIssue, read_issues
from trtllm_gate.records.run import INSTALLED, REAL, kind_of
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.suite import suite_areas
from trtllm_gate.targets import parse_runtime
from trtllm_gate.testkit.setups import DERIVED_MARKERS
from trtllm_gate.util.errors import InputError

AREAS = suite_areas()
TEST_TIMEOUT = 300.0
_DEADLINES = (
    ("--startup-timeout", 600, "importing the runtime, and each start of it"),
    ("--build-timeout", 1800, "one engine build"),
)

_MARKERS = (
    "needs(*capabilities): the test is unsupported on a runtime that lacks one of these",
    "private_api: the test is not applicable where the private API that it uses has changed",
    "extended: the test is off unless --extended, -m or its own id asks for it",
    "gpus(count): the test uses that many GPUs, and is not testable where there are fewer",
    "alone(with_start=False): no other test of this run uses the GPU during its body and teardown",
    "ends_runtime: the test runs last in its setup, and the next one gets a new runtime",
    "service(name): the test belongs to that service of the policy",
    "own_input: the test runs on something that the user gave, such as options or clips",
    "smoke: a first answer with the fewest engines",
    *(f"{name}: {meaning}" for name, (meaning, _) in DERIVED_MARKERS.items()),
    *(f"{area}: the tests under tests/{area}" for area in AREAS),
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("trtllm-gate").addoption
    add("--runtime", default="installed", metavar="TARGET", help="installed, source:TREE or sim")
    add("--whisper-model", metavar="MODEL", help="a real Whisper model, in place of the tiny one")
    add("--gate-cache", metavar="DIR", help="the cache folder (or set TRTLLM_GATE_CACHE)")
    add("--run-dir", metavar="DIR", help="where to keep run.json and the logs")
    add("--extended", action="store_true", help="also run the tests that are marked `extended`")
    add("--gpus-per-worker", type=_count, default=1, metavar="N", help="for tests marked `gpus`")
    add("--gate-workers", action="store_true", help=argparse.SUPPRESS)  # never in one process
    add("--gate-only", help=argparse.SUPPRESS)  # a JSON file that lists the only tests to run
    add("--gate-first-round", help=argparse.SUPPRESS)  # the run folder that this one adds to
    # It has no default here, since it outranks pytest-timeout's ini option only if it was given.
    text = (
        f"the deadline for each of a test's set-up, call and teardown (default: {TEST_TIMEOUT:g})"
    )
    add("--test-timeout", type=_seconds, metavar="SECONDS", help=text)
    for name, default, what in _DEADLINES:
        text = f"the deadline for {what} (default: {default})"
        add(name, type=_seconds, default=float(default), metavar="SECONDS", help=text)
    _add_ini(parser)


def _add_ini(parser: pytest.Parser) -> None:
    parser.addini("gate_fixtures", "fixture modules, which only workers import", type="args")
    parser.addini("gate_known_issues", "the known issues' file, relative to the root folder")
    parser.addini(
        "gate_capabilities",
        "the function that lists the runtime's capabilities",
        default="trtllm_gate.testkit.compat:capabilities",
    )
    parser.addini("gate_loop_grace", "seconds that a test may outlast the event loop", default="5")


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)


def cache_dir(config: pytest.Config) -> Path:
    return config.invocation_params.dir / cache_root(config.getoption("gate_cache"))


def configured_issues(config: pytest.Config) -> list[KnownIssue]:
    """With pytest's `--runxfail` there are none, so that a known failure shows its traceback."""
    name = config.getini("gate_known_issues")
    return read_issues(config.rootpath / name) if name and not config.option.runxfail else []


def loop_grace(config: pytest.Config) -> float:
    try:
        return _seconds(config.getini("gate_loop_grace"))
    except argparse.ArgumentTypeError as error:
        raise pytest.UsageError(f"gate_loop_grace: {error}") from error


def area_of(test: str) -> str:
    """The folder under tests/ that holds the test with this id, or ""."""
    parts = test.partition("::")[0].split("/")
    return parts[1] if len(parts) > 2 and parts[0] == "tests" else ""


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")


def canonical_target(config: pytest.Config) -> str:
    target: str = config.getoption("runtime")
    if target != INSTALLED and kind_of(target) == REAL:
        raise InputError(
            f"--runtime takes 'installed', a 'source:' or a 'sim' target, not {target!r}"
        )
    return parse_runtime(target)
