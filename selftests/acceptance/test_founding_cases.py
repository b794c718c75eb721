"""The whole path, from recipe to verdict, with the fault behind each founding case.

These are the slowest selftests. The folder's name sorts first, so they run beside the others.
"""

import json
import subprocess
import sys

import pytest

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
# Each run imports torch twice, so faults share one where they can. The two of Whisper cannot.
SLICE = "whisper-output-slice"
GROUPS = ([fault for fault in CASES if fault != SLICE], [SLICE])
WITHOUT_RETRIES = """
import sys
from trtllm_gate import cli
from trtllm_gate.runner import retries
retries.ROUNDS = 0
sys.exit(cli.main(sys.argv[1:]))
"""


def check(base, baseline, candidate, out, faults):
    tests = [CASES[fault][0] for fault in faults]
    arguments = ["check", baseline, candidate, "--out", base / out]
    options = ["--", "-n", "1", "-o", "gate_loop_grace=1", f"--gate-cache={base / 'cache'}", *tests]
    command = [sys.executable, "-c", WITHOUT_RETRIES, *arguments, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(done.stdout + done.stderr)
    return done, json.loads((base / out / "verdict.json").read_text())


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    """The finished command and its verdict, for each fault."""
    base, results = tmp_path_factory.mktemp("founding"), {}
    healthy, _ = check(base, "sim", "sim", "healthy", CASES)
    assert healthy.returncode == 0
    for faults in GROUPS:
        result = check(
            base, base / "healthy/baseline", "+".join(["sim", *faults]), faults[0], faults
        )
        results |= dict.fromkeys(faults, result)
    return results


@pytest.mark.parametrize("fault", CASES)
def test_the_fault_blocks_and_is_named(checks, fault):
    (test, signature), (done, verdict) = CASES[fault], checks[fault]
    assert (done.returncode, verdict["verdict"], verdict["simulated"]) == (1, "blocked", True)
    (change,) = (change for change in verdict["changes"] if change["test"] == test)
    assert (change["kind"], change["signature"]) == ("regression", signature)
    assert change["effect"] == "blocked"
    assert test in done.stdout
