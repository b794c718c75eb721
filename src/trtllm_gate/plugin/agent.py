"""On another machine, the process that starts workers there and answers the controller."""

import json
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from trtllm_gate.cache.location import cache_root
from trtllm_gate.cache.runs import new_run_folder
from trtllm_gate.errors import InputError
from trtllm_gate.folders import RUN_FILES, claim
from trtllm_gate.jsonfile import decode, to_json
from trtllm_gate.plugin.environment import export
from trtllm_gate.plugin.host import Host
from trtllm_gate.probe import probe
from trtllm_gate.record import Problem, Runtime
from trtllm_gate.suite_files import suite_id


@dataclass(frozen=True)
class Terms:
    """How the controller was started, and what it found."""

    target: str
    workers: int
    prefix: str
    folder: str
    root: str
    suite: str
    known_issues: str
    runtime: Runtime
    cache: str | None
    addopts: str
    capabilities: str
    timeout: float


def serve(channel: Any) -> None:
    """Send a refusal or "", then answer calls of `Host` until the controller is gone."""
    terms = decode(Terms, json.loads(channel.receive()))
    with pytest.MonkeyPatch.context() as patch:
        try:
            host = _open(terms, patch)
        except (InputError, OSError) as error:
            channel.send(to_json(str(error)))
            return
        with closing(host):
            channel.send(to_json(""))
            for name, arguments in channel:
                channel.send(to_json(getattr(host, name)(*arguments)))


def _open(terms: Terms, patch: pytest.MonkeyPatch) -> Host:
    _same("Python environment", sys.prefix, terms.prefix)  # xdist sends the controller's sys.path
    _same(f"suite in {terms.root}", suite_id(Path(terms.root), terms.known_issues), terms.suite)
    patch.chdir(terms.folder)
    patch.setenv("PYTEST_ADDOPTS", terms.addopts)
    path = export(patch, terms.target, terms.workers)
    found = probe([*path, *sys.path], terms.capabilities, terms.timeout)
    if isinstance(found, Problem):
        raise InputError(found.message)
    for name in ("version", "simulated", "gpu", "capabilities", "versions"):
        _same(f"runtime's {name}", getattr(found, name), getattr(terms.runtime, name))
    claim(folder := new_run_folder(cache_root(terms.cache)), RUN_FILES)
    (folder / "work").mkdir()
    return Host(found, path, folder / "work")


def _same(what: str, there: object, here: object) -> None:
    if there != here:
        raise InputError(f"the {what} must be as here, {to_json(here)}, not {to_json(there)}")
