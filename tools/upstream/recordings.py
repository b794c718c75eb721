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
from trtllm_gate.targets import usable_cores

ROOT = Path(__file__).resolve().parents[2]
RECORDER = ("exports", "journal", "recorder", "spies", "uses")
SOURCES = (
    *("conftest.py", "tests/**/*.py", "fixtures/**/*.py", "fixtures/*.toml", "engines/*.toml"),
    *(f"src/trtllm_gate/{part}/**/*.py" for part in ("simulator", "testkit")),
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
        return read_uses(self.folder.glob("*.jsonl"))


def source_key(root: Path = ROOT) -> str:
    digest = hashlib.sha256()
    for path in sorted({path for pattern in SOURCES for path in root.glob(pattern)}):
        digest.update(str(path.relative_to(root)).encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def place_of(cache: Path, target: str, key: str) -> Recording:
    return Recording(target, cache / target.removeprefix("sim:") / key)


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
