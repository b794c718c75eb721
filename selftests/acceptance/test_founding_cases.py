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
    "n-unscheduled": (
        "tests/sampling/test_llm.py::test_hot_outputs_differ[pytorch-n2]",
        "unschedulable",
    ),
    "kv-stale-leaf": ("tests/kv_cache/test_pressure.py::test_executor[whole_blocks]", "kv-leaf"),
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def gate(*arguments):
        tests = [test for test, _ in CASES.values()]
        options = ["--", "-n", "1", f"--gate-cache={cache}", *tests]
        command = [sys.executable, "-m", "trtllm_gate", *arguments, *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return gate


@pytest.fixture(scope="module")
def baseline(gate, tmp_path_factory):
    out = tmp_path_factory.mktemp("healthy")
    done = gate("check", "sim", "sim", "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    return out / "baseline"


@pytest.mark.parametrize("fault", CASES)
def test_the_fault_blocks_and_is_named(gate, baseline, tmp_path, fault):
    test, signature = CASES[fault]
    done = gate("check", baseline, f"sim+{fault}", "--out", tmp_path)
    verdict = json.loads((tmp_path / "verdict.json").read_text())
    assert (done.returncode, verdict["verdict"], verdict["simulated"]) == (1, "blocked", True)
    changes = [
        (change["test"], change["kind"], change["signature"]) for change in verdict["changes"]
    ]
    assert (test, "regression", signature) in changes
    assert test in done.stdout
