"""Workers on other machines, given with xdist's `--tx`.

A worker that was the far end of the connection would take it along when it died, and nobody could
read its log or replace it. So the far end is an agent, and the workers are its children.
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_type_hints

import pytest

from trtllm_gate.plugin.controller.machine import Machine
from trtllm_gate.plugin.user_inputs import gpus_per_worker
from trtllm_gate.plugin.variables import export
from trtllm_gate.records.run import Problem, Run, Runtime
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.folders import RUN_FILES, reserve_files
from trtllm_gate.storage.prune import new_run_folder
from trtllm_gate.storage.suite import suite_id
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import decode, to_json
from trtllm_gate.watchdog.probe import probe

_AGENT = "from trtllm_gate.plugin.controller.remote import serve; serve(channel)"
_PATIENCE = 120.0


@dataclass(frozen=True)
class RemoteConfig:
    """What an agent needs to know: how the controller was started, and what it found."""

    target: str
    workers: int
    gpus_per_worker: int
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


class MachineLostError(OSError):
    pass


class Remotes:
    def __init__(self, config: pytest.Config) -> None:
        """Has xdist start each remote worker through the agent of its machine."""
        self._config, specs = config, _expanded(config.option.tx)
        self._workers = Counter(filter(_is_remote, specs))
        self._ids = {spec: f"host{number}" for number, spec in enumerate(self._workers, start=1)}
        config.option.tx = [f"popen//via={self._ids[s]}" if s in self._ids else s for s in specs]
        self._machines: dict[str | None, Machine] = {}
        self.local_workers = len(specs) - self._workers.total()

    def connect(self, run: Run, runtime: Runtime) -> dict[str | None, Machine]:
        """Call this once xdist has its gateways' group, and before it starts a worker."""
        for spec, name in self._ids.items():
            try:
                gateway = self._group().makegateway(f"{spec}//id={name}//execmodel=thread")
                self._machines[name] = _start_agent(
                    gateway, spec, self._remote_config(spec, run, runtime)
                )
            except Exception as error:  # execnet's errors have no common base
                raise InputError(f"--tx {spec}: {error}") from error
        return self._machines

    def hang_up(self) -> None:
        """Call this before xdist ends its gateways, which fails or hangs on one that is lost."""
        for name, machine in self._machines.items():
            try:
                machine.close()
            except MachineLostError:
                gateways = self._group()._gateways  # execnet has no public way to forget one
                gateways[:] = [each for each in gateways if name not in (each.id, each.spec.via)]

    def _group(self) -> Any:
        return cast(Any, self._config.pluginmanager.get_plugin("dsession")).nodemanager.group

    def _remote_config(self, spec: str, run: Run, runtime: Runtime) -> RemoteConfig:
        config = self._config
        return RemoteConfig(
            target=run.target,
            workers=self._workers[spec],
            gpus_per_worker=gpus_per_worker(config),
            prefix=sys.prefix,
            folder=str(config.invocation_params.dir),
            root=str(config.rootpath),
            suite=run.suite,
            known_issues=config.getini("gate_known_issues"),
            runtime=runtime,
            cache=config.getoption("gate_cache"),
            addopts=os.environ.get("PYTEST_ADDOPTS", ""),
            capabilities=config.getini("gate_capabilities"),
            timeout=config.getoption("startup_timeout"),
        )


def _expanded(specs: list[str]) -> list[str]:
    """`2*popen` is two workers."""
    workers = []
    for spec in specs:
        count, _, rest = spec.partition("*")
        workers += [rest] * int(count) if count.isdecimal() else [spec]
    return workers


def _is_remote(spec: str) -> bool:
    keys = {part.partition("=")[0] for part in spec.split("//")}
    remote = bool(keys & {"socket", "ssh"})
    if keys & {"via", "id", "chdir", "execmodel"} or not (remote or "popen" in keys):
        raise InputError(f"--tx takes popen, socket=HOST:PORT or ssh=HOST//python=PATH, not {spec}")
    return remote


def _start_agent(gateway: Any, spec: str, remote: RemoteConfig) -> Machine:
    channel = gateway.remote_exec(_AGENT)
    channel.send(to_json(remote))
    if refusal := json.loads(channel.receive(remote.timeout + _PATIENCE)):
        raise InputError(refusal)
    return cast(Machine, _RemoteMachine(channel, spec))


class _RemoteMachine:
    """Passes each call on to the `Machine` that an agent holds."""

    def __init__(self, channel: Any, spec: str) -> None:
        self._channel, self._spec = channel, spec

    def __getattr__(self, name: str) -> Callable[..., object]:
        kind = get_type_hints(getattr(Machine, name))["return"]
        return lambda *arguments: decode(kind, self._call(name, arguments))

    def _call(self, name: str, arguments: tuple[object, ...]) -> object:
        try:
            self._channel.send((name, arguments))
            return json.loads(self._channel.receive(_PATIENCE))
        except Exception as error:
            self._channel.close()  # or a late answer would pass for the next call's
            raise MachineLostError(f"{self._spec} was lost: {error!r}") from error


def serve(channel: Any) -> None:
    """Send a refusal or "", then answer calls of `Machine` until the controller is gone."""
    remote = decode(RemoteConfig, json.loads(channel.receive()))
    with pytest.MonkeyPatch.context() as patch:
        try:
            machine = _open(remote, patch)
        except (InputError, OSError) as error:
            channel.send(to_json(str(error)))
            return
        with closing(machine):
            channel.send(to_json(""))
            for name, arguments in channel:
                channel.send(to_json(getattr(machine, name)(*arguments)))


def _open(remote: RemoteConfig, patch: pytest.MonkeyPatch) -> Machine:
    # xdist sends the controller's sys.path to the workers.
    _require_same("Python environment", sys.prefix, remote.prefix)
    suite = suite_id(Path(remote.root), remote.known_issues)
    _require_same(f"suite in {remote.root}", suite, remote.suite)
    patch.chdir(remote.folder)
    patch.setenv("PYTEST_ADDOPTS", remote.addopts)
    path = export(patch, remote.target, remote.workers, cache_root(remote.cache))
    found = probe([*path, *sys.path], remote.capabilities, remote.timeout)
    if isinstance(found, Problem):
        raise InputError(found.message)
    for name in ("version", "kind", "gpu", "capabilities", "versions"):
        _require_same(f"runtime's {name}", getattr(found, name), getattr(remote.runtime, name))
    reserve_files(folder := new_run_folder(cache_root(remote.cache)), RUN_FILES)
    (folder / "work").mkdir()
    return Machine(found, path, folder / "work", remote.gpus_per_worker, folder / "work")


def _require_same(what: str, there: object, here: object) -> None:
    if there != here:
        raise InputError(f"the {what} must be as here, {to_json(here)}, not {to_json(there)}")
