"""Giving GPUs to workers. The GPUs are pretended: this has never run on two real ones."""

import pytest
from rig import Suite

from trtllm_gate.plugin.controller.placement import Placement


@pytest.mark.parametrize(
    ("devices", "per_worker", "expected"),
    [
        ("", 1, ["", ""]),
        ("0", 1, ["0", "0"]),
        ("357", 1, ["3", "5", "7", "3"]),
        ("0123", 2, ["01", "23", "10", "32"]),
        ("012", 2, ["01", "20", "12"]),
        ("01", 2, ["01", "10"]),
        ("01", 4, ["0", "1"]),
    ],
)
def test_workers_spread_over_the_gpus(devices, per_worker, expected):
    placement = Placement(list(devices), per_worker)
    assert ["".join(placement.place(f"gw{n}")) for n in range(len(expected))] == expected


def test_a_replacement_takes_the_gpus_of_the_worker_that_died():
    placement = Placement(list("0123"), 2)
    placement.place("gw0")
    freed = placement.place("gw1")
    placement.release("gw1")
    assert placement.place("gw2") == freed


TESTS = """
from filelock import FileLock, Timeout
from trtllm_gate.plugin.user_inputs import USER_INPUTS

def is_locked(gpu_id):
    try:
        with FileLock(f"/tmp/trtllm-gate-locks/gpu-{gpu_id}.lock", timeout=0, mode=0o666):
            return False
    except Timeout:
        return True

@pytest.mark.parametrize("count", [pytest.param(n, marks=pytest.mark.gpus(n)) for n in range(1, 5)])
def test_gpus(count, gate):
    assert USER_INPUTS.llm_options.options == {"tensor_parallel_size": 2}
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,5"
    with gate.gpu_turn():
        assert list(map(is_locked, gate.runtime.devices.values())) == [True, count == 2, False]
"""


def test_options_for_two_gpus_give_a_worker_two(tmp_path):
    suite = Suite(tmp_path, TESTS)
    suite.write("options.yaml", "tensor_parallel_size: 2")
    suite.env["FAKE_GPU_ID"] = "selftest-placement"  # so that no other selftest holds its locks
    run = suite.run("--llm-options=options.yaml", FAKE_GPU="A,A,A", CUDA_VISIBLE_DEVICES="4,5,6")
    assert (run.status, run.record.options) == (0, ["--llm-options=options.yaml"])
    assert run.says("test_gpus[1]") == run.says("test_gpus[2]") == ("passed", "")
    assert (run["test_gpus[1]"].details, run["test_gpus[2]"].details) == ({}, {"gpus": "2"})
    assert run["test_gpus[3]"].not_testable
    assert "--gpus-per-worker=3" in run["test_gpus[3]"].message
    assert run["test_gpus[4]"].not_testable
    assert "needs 4 GPUs, and this machine has 3" in run["test_gpus[4]"].message
