import json
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from preflight import releases

from trtllm_gate.cli import main


@pytest.fixture(autouse=True)
def no_package_index(monkeypatch):
    """No test may reach an index that this machine is configured with."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    files = releases.distribution(releases.OLD, "0.15.0")
    return releases.write(tmp_path_factory.mktemp("old"), files)


@pytest.fixture(scope="session")
def new(tmp_path_factory):
    files = releases.distribution(releases.NEW, "1.0.0")
    return releases.write(tmp_path_factory.mktemp("new"), files)


@dataclass
class Result:
    status: int
    out: str
    err: str

    def __getitem__(self, key):
        return json.loads(self.out)[key]

    @property
    def breaking(self):
        return [(f["line"], _short(f["name"])) for f in self["findings"] if f["breaking"]]

    @property
    def other(self):
        return [(f["kind"], _short(f["name"])) for f in self["findings"] if not f["breaking"]]

    @property
    def unresolved(self):
        return [note["line"] for note in self["unresolved"]]


def _short(name):
    return name.removeprefix("tensorrt_llm.")


@pytest.fixture
def preflight(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args):
        status = main(["preflight", *map(str, args)])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def check(preflight, old, new):
    """The report on one file. Its first line is the one after the opening quotes."""

    def run(source, name="app.py", sides=(old, new)):
        Path(name).write_text(textwrap.dedent(source).removeprefix("\n"), encoding="utf-8")
        return preflight(*sides, name, "--json")

    return run
