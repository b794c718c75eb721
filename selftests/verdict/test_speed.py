"""`check --perf` on saved samples."""

import json

import pytest
from rig.records import PASSED, run_of

from trtllm_gate.cli import main
from trtllm_gate.records.perf import Samples, Series, save_samples
from trtllm_gate.records.run import save_run

STEADY = [[100.0], [101.0], [99.0], [100.5]]


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(sessions, *flags, absent=None):
        for name, each in (("old", STEADY), ("new", sessions)):
            (tmp_path / name).mkdir(exist_ok=True)
            save_run(run_of({"tests/a/b": PASSED}), tmp_path / name)
            metrics = {"medusa.latency": Series("ms", False, each)}
            gaps = absent if name == "new" and absent else {}
            metrics |= {} if gaps else {"llama.latency": Series("ms", False, STEADY)}
            if each is not None:
                save_samples(Samples("t", "o", metrics=metrics, absent=gaps), tmp_path / name)
        return main(["check", "old", "new", "--out", "out", *flags])

    return check


def slower(factor):
    return [[value * factor] for (value,) in STEADY]


def test_it_blocks_only_past_a_threshold(check, tmp_path):
    assert check(slower(1.3), "--perf") == 0
    assert check(slower(1.05), "--perf-threshold", "10") == 0
    assert check(slower(1.3), "--perf-threshold", "10") == 1
    (change,) = json.loads((tmp_path / "out/verdict.json").read_text())["changes"]
    assert (change["test"], change["kind"]) == ("perf/medusa", "slower")
    assert (tmp_path / "out/report.html").read_text().count("<svg") == 2


def test_the_policys_thresholds(check, tmp_path, capsys):
    (tmp_path / "trtllm-gate.toml").write_text("thresholds = {perf = 50, latency = 10}")
    assert check(slower(1.3), "--perf") == 1
    assert check(slower(1.3), "--perf-threshold", "40%") == 0
    assert check(slower(1.3)) == 0
    assert "thresholds apply only with --perf" in capsys.readouterr().out


def test_noise_qualifies_a_pass(check, capsys):
    assert check([[60.0], [100.0], [190.0]], "--perf-threshold", "10") == 0
    assert "1 metric too noisy" in capsys.readouterr().out.splitlines()[0]


def test_a_workload_that_fails_is_no_pass(check):
    assert check(STEADY, "--perf", absent={"llama": "crashed: segfault"}) == 3
    assert check(STEADY, "--perf", absent={"llama": "the release does not support it"}) == 0
    assert check([], "--perf", absent={"llama": "the release does not support it"}) == 3


def test_a_saved_run_without_samples_is_refused(check, capsys):
    assert check(None, "--perf") == 2
    assert "has no perf.json" in capsys.readouterr().err
