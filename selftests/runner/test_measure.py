"""One real session on the simulator, for the names that perf/ and the package must agree on."""

from trtllm_gate.records.perf import QUANTITIES, load_samples
from trtllm_gate.runner.measure import measure


def test_a_session_records_every_quantity_or_why_not(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    cache = f"--gate-cache={tmp_path / 'cache'}"
    measure({tmp_path / "run": "sim+slow-steps"}, [cache], most=1, workloads=["medusa"])
    samples = load_samples(tmp_path / "run")
    assert samples.absent == {"medusa.memory": "there is no GPU"}
    assert samples.metrics.keys() == {f"medusa.{name}" for name in QUANTITIES} - {"medusa.memory"}
    assert 1 < samples.metrics["medusa.acceptance"].best[0] <= 5
    assert len(samples.metrics["medusa.latency"].sessions[0]) >= 3
    assert samples.simulated
