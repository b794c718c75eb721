"""Workers on other machines, given with xdist's `--tx`.

A worker that was the far end of the connection would take it along when it died, and nobody could
read its log or replace it. So the far end is an agent, and the workers are its children.
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, cast, get_type_hints

import pytest

from trtllm_gate.errors import InputError
from trtllm_gate.jsonfile import decode, to_json
from trtllm_gate.plugin.agent import Terms
from trtllm_gate.plugin.host import Host
from trtllm_gate.record import Run, Runtime

_AGENT = "from trtllm_gate.plugin.agent import serve; serve(channel)"
_PATIENCE = 120.0


class HostLostError(OSError):
    pass


class Remotes:
    def __init__(self, config: pytest.Config) -> None:
        """Has xdist start each remote worker through the agent of its machine."""
        self._config, specs = config, _expanded(config.option.tx)
        self._workers = Counter(filter(_is_remote, specs))
        self._ids = {spec: f"host{number}" for number, spec in enumerate(self._workers, start=1)}
        config.option.tx = [f"popen//via={self._ids[s]}" if s in self._ids else s for s in specs]
        self._hosts: dict[str | None, Host] = {}
        self.local_workers = len(specs) - self._workers.total()

    def connect(self, run: Run, runtime: Runtime) -> dict[str | None, Host]:
        """Call this once xdist has its gateways' group, and before it starts a worker."""
        for spec, name in self._ids.items():
            try:
                gateway = self._group().makegateway(f"{spec}//id={name}//execmodel=thread")
                self._hosts[name] = _greet(gateway, spec, self._terms(spec, run, runtime))
            except Exception as error:  # execnet's errors have no common base
                raise InputError(f"--tx {spec}: {error}") from error
        return self._hosts

    def hang_up(self) -> None:
        """Call this before xdist ends its gateways, which fails or hangs on one that is lost."""
        for name, host in self._hosts.items():
            try:
                host.close()
            except HostLostError:
                gateways = self._group()._gateways  # execnet has no public way to forget one
                gateways[:] = [each for each in gateways if name not in (each.id, each.spec.via)]

    def _group(self) -> Any:
        return cast(Any, self._config.pluginmanager.get_plugin("dsession")).nodemanager.group

    def _terms(self, spec: str, run: Run, runtime: Runtime) -> Terms:
        config = self._config
        return Terms(
            target=run.target,
            workers=self._workers[spec],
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


def _greet(gateway: Any, spec: str, terms: Terms) -> Host:
    channel = gateway.remote_exec(_AGENT)
    channel.send(to_json(terms))
    if refusal := json.loads(channel.receive(terms.timeout + _PATIENCE)):
        raise InputError(refusal)
    return cast(Host, _Proxy(channel, spec))


class _Proxy:
    """Stands for the `Host` in an agent."""

    def __init__(self, channel: Any, spec: str) -> None:
        self._channel, self._spec = channel, spec

    def __getattr__(self, name: str) -> Callable[..., object]:
        kind = get_type_hints(getattr(Host, name))["return"]
        return lambda *arguments: decode(kind, self._call(name, arguments))

    def _call(self, name: str, arguments: tuple[object, ...]) -> object:
        try:
            self._channel.send((name, arguments))
            return json.loads(self._channel.receive(_PATIENCE))
        except Exception as error:
            self._channel.close()  # or a late answer would pass for the next call's
            raise HostLostError(f"{self._spec} was lost: {error!r}") from error
