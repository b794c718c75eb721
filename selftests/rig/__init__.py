"""Throw-away suites that run under the real plugin, with real workers and a fake runtime."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import psutil

from trtllm_gate.records.run import load_run

SITE = Path(__file__).parent / "site"

# It is the suite's, but with plain assertions, which take a tenth off each start of pytest.
INI = """
[tool.pytest.ini_options]
testpaths = ["tests"]
pythonpath = ["."]
addopts = "--import-mode=importlib --strict-markers -p no:threadexception --assert=plain"
gate_fixtures = "fixtures.runtimes"
gate_capabilities = "tensorrt_llm:capabilities"
gate_known_issues = "fixtures/known_issues.toml"
gate_loop_grace = "0.3"
"""
IMPORTS = """
import os, pathlib, subprocess, sys, time
import pytest
import tensorrt_llm as trt
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.plugin import runtime_fixture, unsupported
from trtllm_gate.testkit.checks.going_on import go_on

def event(text):
    with open(os.environ["EVENTS"], "a") as file:
        print(text, file=file)
"""
RUNTIME = """
@runtime_fixture(needs=["executor"])
def runtime(request):
    name = getattr(request, "param", "plain")
    event(f"start {name}")
    started = trt.Runtime()
    yield started
    started.shutdown()
    event(f"stop {name}")
"""


def issue(test, signature, name="known", versions=">=0.15.0.dev0,<1.3.0rc21"):
    return f"""
[[issue]]
id = "{name}"
feature = "Feature {name}"
link = "https://example.org/{name}"
versions = "{versions}"
signature = {signature!r}
evidence = "report"
tests = ["*::{test}"]
"""


@dataclass
class Finished:
    status: int
    output: str
    folder: Path

    @property
    def record(self):
        return load_run(self.folder)

    def __getitem__(self, name):
        """The attempt of the test with this name."""
        (attempt,) = (a for t, a in self.record.decisive().items() if t.endswith(f"::{name}"))
        return attempt

    def says(self, name):
        return self[name].outcome.value, self[name].signature

    def log(self, name):
        return (self.folder / self[name].log).read_text()


class Suite:
    def __init__(self, base, tests, fixtures="", issues=""):
        self.base, self.root = base, base / "the suite"
        self.write("pyproject.toml", INI)
        self.write("conftest.py", 'pytest_plugins = ["trtllm_gate.plugin"]')
        self.write("fixtures/runtimes.py", IMPORTS + RUNTIME + dedent(fixtures))
        self.write("fixtures/known_issues.toml", issues)
        self.write("tests/whisper/test_it.py", IMPORTS + dedent(tests))
        (base / "tmp").mkdir()
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "TRTLLM_"))},
            "PYTHONPATH": os.pathsep.join([str(SITE), os.environ.get("PYTHONPATH", str(SITE))]),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TRTLLM_GATE_CACHE": str(base / "cache"),
            "EVENTS": str(base / "events"),
            "TMPDIR": str(base / "tmp"),
        }

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def start(self, *args, **env):
        command = [sys.executable, "-m", "pytest", f"--run-dir={self.base / 'run'}", *args]
        return self.spawn(command, self.root, env)

    def spawn(self, command, cwd, env):
        output = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }
        # As under a terminal: a process group of its own, in which Ctrl-C is not ignored.
        job = {"start_new_session": True, "preexec_fn": lambda: signal.signal(2, signal.SIG_DFL)}
        return subprocess.Popen(command, cwd=cwd, env=self.env | env, **job, **output)

    def run(self, *args, typed="", **env):
        return finish(self.start(*args, **env), self.base / "run", typed)

    def events(self):
        path = self.base / "events"
        return path.read_text().splitlines() if path.exists() else []

    def processes(self):
        """The live processes that came from this suite."""
        everyone = psutil.process_iter(["environ"])
        return [
            p for p in everyone if (p.info["environ"] or {}).get("EVENTS") == self.env["EVENTS"]
        ]


def finish(process, folder, typed=""):
    try:
        output, _ = process.communicate(typed, timeout=180)
    finally:
        process.kill()
    print(output)
    return Finished(process.returncode, output, folder)


def eventually(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False
