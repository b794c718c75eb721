"""Runs the suite against faults of the simulator or bugs planted in a tree. None may survive."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.planted_bugs import BUGS, try_bugs
from trtllm_gate.records.run import Outcome, load_run
from trtllm_gate.simulator.dialects import DEFAULT_DIALECT
from trtllm_gate.simulator.faults import FAULTS
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.util.errors import InputError, suggestion

RANDOM = "tests/executor/test_random_workload.py"
# The tests that can meet the faults of each section of the catalogue.
SCOPES = {
    "build": ["tests/whisper", "tests/medusa"],
    "whisper": ["tests/whisper", f"{RANDOM}::test_whisper"],
    "medusa": ["tests/medusa", f"{RANDOM}::test_medusa", f"{RANDOM}::test_prompt_tables"],
    "sampling": ["tests/sampling", "tests/executor"],
    "values": ["tests/sampling", "tests/medusa/test_values.py"],
    "founding": [
        *("tests/whisper/test_kernel_sizes.py", "tests/whisper/test_beam_logits.py"),
        *("tests/executor/test_kernel_sizes.py", "tests/kv_cache/test_mirror.py"),
        "tests/medusa/test_unseeded.py",
    ],
    "scheduling": ["tests/executor"],
    "kv_cache": ["tests/kv_cache", "tests/executor"],
    "pytorch": ["tests/whisper", "tests/medusa", "tests/kv_cache/test_managers.py"],
}
DIALECTS = {"pytorch": "1.4"}
QUICK = ["-n", "1", "--test-timeout=60", "--build-timeout=20", "-p", "no:cacheprovider"]
# A fault that shows up as one of these has a mistake of its own, or is not silent.
OUR_MISTAKES = {"api-mismatch"}
LOUD = {"response-error", "RequestError", "event-loop", "crash", "timeout"}

Failures = dict[str, str]  # the signature, by test id


def main() -> int:
    args = _parser().parse_args()
    if args.tree:
        return _try_planted_bugs(args.tree, args.faults, args.jobs)
    every = [name for name, fault in FAULTS.items() if fault.module in SCOPES]
    if unknown := [name for name in args.faults if name not in every]:
        _parser().error(f"unknown fault {unknown[0]!r}. {suggestion(unknown[0], every)}")
    names = args.faults or every
    with ThreadPoolExecutor(args.jobs) as pool:
        targets = [_target(name, args.dialect) for name in names]
        healthy = [pool.submit(_run, *case) for case in _healthy_cases(names, targets)]
        caught = dict(zip(names, pool.map(_try_fault, names, targets), strict=True))
    tests = [test for run in healthy for test in run.result()[0]]
    false_alarms = {test: why for run in healthy for test, why in run.result()[1].items()}
    idle = {_function(t) for t in tests} - {_function(t) for f in caught.values() for t in f}
    print("\nTest functions that caught nothing:", *sorted(idle) or ["none"], sep="\n  ")
    return _conclude(caught, false_alarms)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tox -e faults --", description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="runs at a time")
    parser.add_argument("--dialect", help="in place of each fault's usual one")
    text = "plant the bugs of planted_bugs/ in a copy of this source tree instead"
    parser.add_argument("--tree", type=Path, action="append", help=text)
    return parser


def _try_planted_bugs(trees: list[Path], names: list[str], jobs: int) -> int:
    if unknown := [name for name in names if name not in BUGS]:
        _parser().error(f"unknown bug {unknown[0]!r}. {suggestion(unknown[0], BUGS)}")
    bugs = [BUGS[name] for name in names or BUGS]
    try:
        problems = [problem for tree in trees for problem in try_bugs(tree.resolve(), bugs, jobs)]
    except InputError as error:
        _parser().error(str(error))
    print("", *problems or ["All caught."], sep="\n")
    return 1 if problems else 0


def _scope(fault: str) -> list[str]:
    return SCOPES[FAULTS[fault].module]


def _target(fault: str, dialect: str | None) -> str:
    return f"sim:{dialect or DIALECTS.get(FAULTS[fault].module, DEFAULT_DIALECT)}"


def _healthy_cases(names: list[str], targets: list[str]) -> list[tuple[str, list[str]]]:
    """The same runs with no fault, to show that the failures are the faults' doing."""
    cases = {(target, *_scope(name)) for name, target in zip(names, targets, strict=True)}
    return [(target, selection) for target, *selection in sorted(cases)]


def _try_fault(name: str, target: str) -> Failures:
    _, failures = _run(f"{target}+{name}", _scope(name))
    print(f"{_describe(name, failures)}\n", end="", flush=True)
    return failures


def _run(target: str, selection: list[str]) -> tuple[list[str], Failures]:
    """Gives the tests that ran, and those that failed."""
    with tempfile.TemporaryDirectory() as folder:
        places = [f"--run-dir={folder}/run", f"--gate-cache={folder}/cache"]
        command = [sys.executable, "-m", "pytest", f"--runtime={target}", *QUICK, *places]
        env = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(
            [*command, *selection], cwd=suite_root(), env=env, capture_output=True
        )
        if done.returncode not in (0, 1):
            sys.exit(f"{target}: pytest exited with {done.returncode}\n{done.stdout.decode()}")
        attempts = load_run(Path(folder, "run")).decisive()
    ran = [test for test, at in attempts.items() if at.outcome is not Outcome.UNSUPPORTED]
    return ran, {t: at.signature for t, at in attempts.items() if at.outcome.failing}


def _function(test: str) -> str:
    return test.partition("[")[0]


def _describe(name: str, failures: Failures) -> str:
    fault = FAULTS[name]
    counts = Counter((_function(test), signature) for test, signature in sorted(failures.items()))
    lines = [f"{test} x{count} [{signature}]" for (test, signature), count in counts.items()]
    heading = f"{name} ({'silent, ' if fault.silent else ''}after {fault.after})"
    return "\n  ".join([heading, *(lines or ["SURVIVED"])])


def _conclude(caught: dict[str, Failures], false_alarms: Failures) -> int:
    problems = [f"{test} fails with no fault" for test in false_alarms]
    for name, failures in caught.items():
        signatures = set(failures.values()) - OUR_MISTAKES
        if not (signatures - LOUD if FAULTS[name].silent else signatures):
            problems.append(f"{name} survived, or only its own mistake was caught")
    silent = sum(FAULTS[name].silent for name in caught)
    print(
        f"\n{len(caught)} faults, {silent} of them silent.", *problems or ["All caught."], sep="\n"
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
