import json
from pathlib import Path

import pytest

from trtllm_gate.cli import main
from trtllm_gate.records.run import SOURCE, Attempt, Issue, Outcome, Result, Run, Runtime, save_run

TEST = "tests/sampling/test_a.py::test_it[setup]"
REPORT = "https://github.com/NVIDIA/TensorRT-LLM/issues/1"


@pytest.fixture
def repro(tmp_path, monkeypatch):
    """Saves a run whose one test failed with these calls, and gives the command's exit status."""
    monkeypatch.chdir(tmp_path)

    def run(entries, signature, message="", *options):
        Path("run/logs").mkdir(parents=True, exist_ok=True)
        attempt = Attempt(Outcome.FAILED, signature, message, "known", log="logs/a.log")
        runtime = Runtime("1.0.0", True, "build", "cpu", frozenset(), kind=SOURCE)
        record = Run("source:x", "suite", True, runtime, {TEST: Result("sampling", [attempt])})
        record.known_issues.append(Issue("known", "A feature", REPORT, "report", [TEST]))
        save_run(record, Path("run"))
        Path("run/logs/a.calls.jsonl").write_text("".join(json.dumps(e) + "\n" for e in entries))
        return main(["repro", "run", "test_it", "--out", "out", *options])

    return run
