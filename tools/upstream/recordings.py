"""Simulated runs of the whole suite, and the cache of what they recorded."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.upstream.uses import Use, read_uses
from trtllm_gate.records.run import FILE_NAME, load_run
from trtllm_gate.targets import usable_cores

ROOT = Path(__file__).resolve().parents[2]
CAPABILITIES = "trtllm_gate.testkit.compat.capabilities"
RECORDER = ("exports", "journal", "recorder", "spies", "uses", "values")
SOURCES = (
    *("conftest.py", "tests/**/*.py", "fixtures/**/*.py", "fixtures/*.toml", "engines/*.toml"),
    *(f"src/trtllm_gate/{part}/**/*.py" for part in ("simulator", "testkit")),
    *("src/trtllm_gate/testkit/compat.py", "src/trtllm_gate/testkit/workload.py"),
    *(f"tools/upstream/{name}.py" for name in RECORDER),
)


@dataclass(frozen=True)
class Recording:
    target: str
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "pytest.log"

    @property
    def exit_status(self) -> int | None:
        """Of pytest. None unless the run came to its end."""
        file = self.folder / "status.json"
        return int(json.loads(file.read_text())) if file.is_file() else None

    def uses(self) -> list[Use]:
        return [*read_uses(self.folder.glob("*.jsonl")), *self._capabilities()]

    def _capabilities(self) -> list[Use]:
        """The harness asks for them outside its workers, and keeps the answer in the run record."""
        run = self.folder / "run"
        runtime = load_run(run).runtime if (run / FILE_NAME).is_file() else None
        if runtime is None:
            return []
        call = {"call": [{"name": CAPABILITIES}, [], {"dict": {}}]}
        values = json.dumps({"call": call, "answer": {"set": sorted(runtime.capabilities)}})
        return [Use("compat", CAPABILITIES, "src/trtllm_gate/testkit/compat.py", values=values)]


def source_key(root: Path = ROOT) -> str:
    digest = hashlib.sha256()
    for path in sorted({path for pattern in SOURCES for path in root.glob(pattern)}):
        digest.update(str(path.relative_to(root)).encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def place_of(cache: Path, target: str, key: str) -> Recording:
    return Recording(target, cache / target.removeprefix("sim:") / key)


def newest(cache: Path, target: str) -> Recording | None:
    """The last run that came to its end, of whatever source."""
    ends = place_of(cache, target, "").folder.glob("*/status.json")
    last = max(ends, key=lambda file: file.stat().st_mtime, default=None)
    return Recording(target, last.parent) if last else None


def record(recording: Recording) -> None:
    folder = recording.folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    options = [f"--runtime={recording.target}", f"--uses-dir={folder}", f"--run-dir={folder}/run"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tools.upstream.recorder", *options]
    whole_suite = {name: text for name, text in os.environ.items() if name != "PYTEST_ADDOPTS"}
    with recording.log.open("wb") as log:
        status = subprocess.call(
            [*command, f"-n{min(4, usable_cores())}"],
            cwd=ROOT,
            env=whole_suite,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    (folder / "status.json").write_text(json.dumps(status))
