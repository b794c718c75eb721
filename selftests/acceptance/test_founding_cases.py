"""The whole path, from recipe to verdict, with the fault behind each founding case.

These are the slowest selftests. The folder's name sorts first, so they run beside the others.
"""

import json
import subprocess
import sys

import pytest

from trtllm_gate.records.run import Outcome, load_run

CASES = {
    "whisper-position-broadcast": (
        "tests/whisper/test_output_length.py::test_the_reported_configuration[report]",
        "broadcast",
    ),
    "whisper-output-slice": (
        "tests/whisper/test_output_length.py::test_no_output_length[float16]",
        "slice",
    ),
    "medusa-task-broadcast": (
        "tests/medusa/test_model_runner.py::test_medusa_with_prompt_tables[medusa_table-batch2]",
        "broadcast",
    ),
    "kv-stale-leaf": ("tests/kv_cache/test_pressure.py::test_executor[whole_blocks]", "kv-leaf"),
    # It is last because it costs its worker, and the next would have to import the oracles again.
    "n-unscheduled": (
        "tests/sampling/test_llm.py::test_hot_outputs_differ[pytorch-n2]",
        "unschedulable",
    ),
}
UNHARMED = "tests/medusa/test_model_runner.py::test_medusa_with_prompt_tables[medusa_table-batch1]"
# Each run imports torch twice, so faults share one where they can. The two of Whisper cannot.
SLICE = "whisper-output-slice"
OTHERS = [fault for fault in CASES if fault != SLICE]
WITHOUT_RETRIES = """
import sys
from trtllm_gate import cli
from trtllm_gate.runner import retries
retries.ROUNDS = 0
sys.exit(cli.main(sys.argv[1:]))
"""


def check(base, baseline, candidate, out, tests=()):
    arguments = ["check", baseline, candidate, "--out", base / out]
    if tests:
        arguments += ["--", "-n1", "-ogate_loop_grace=1", f"--gate-cache={base / 'cache'}", *tests]
    command = [sys.executable, "-c", WITHOUT_RETRIES, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(done.stdout + done.stderr)
    return done, json.loads((base / out / "verdict.json").read_text())


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tmp_path_factory.mktemp("founding")


@pytest.fixture(scope="module")
def checks(base):
    """The finished command and its verdict, for each fault."""
    tests = [UNHARMED, *(test for test, _ in CASES.values())]
    others = check(base, "sim", "+".join(["sim", *OTHERS]), "others", tests)
    sliced = check(base, base / "others/baseline", f"sim+{SLICE}", "sliced", [CASES[SLICE][0]])
    return dict.fromkeys(OTHERS, others) | {SLICE: sliced}


def test_with_no_fault_the_cases_pass(base, checks):
    healthy = base / "others/baseline"
    done, verdict = check(base, healthy, healthy, "healthy")
    assert (done.returncode, verdict["verdict"]) == (0, "pass")
    outcomes = [attempt.outcome for attempt in load_run(healthy).decisive().values()]
    assert outcomes == [Outcome.PASSED] * (len(CASES) + 1)


def test_what_no_fault_touches_is_no_change(base, checks):
    _, verdict = checks[OTHERS[0]]
    assert load_run(base / "others/candidate").decisive()[UNHARMED].outcome is Outcome.PASSED
    assert UNHARMED not in [change["test"] for change in verdict["changes"]]


@pytest.mark.parametrize("fault", CASES)
def test_the_fault_blocks_and_is_named(checks, fault):
    (test, signature), (done, verdict) = CASES[fault], checks[fault]
    assert (done.returncode, verdict["verdict"], verdict["simulated"]) == (1, "blocked", True)
    (change,) = (change for change in verdict["changes"] if change["test"] == test)
    assert (change["kind"], change["signature"]) == ("regression", signature)
    assert change["effect"] == "blocked"
    assert test in done.stdout
