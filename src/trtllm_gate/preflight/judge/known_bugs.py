"""Warnings where what the candidate accepts meets one of its known issues."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from trtllm_gate.preflight.api import llm
from trtllm_gate.preflight.judge.commands import effective_settings
from trtllm_gate.preflight.judge.routes import Found, Routes
from trtllm_gate.preflight.report import UpgradeFinding
from trtllm_gate.preflight.scan.services import shown
from trtllm_gate.preflight.scan.uses import (
    CallUse,
    CommandUse,
    Keyword,
    NameUse,
    OptionsUse,
    Place,
    Use,
)
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.releases import in_range
from trtllm_gate.services.traffic import Traffic
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.util.tomlfile import read_toml

Setting = tuple[str, Keyword]  # with the name of its class


def ignored_options(uses: list[Use], new: Routes) -> Iterator[UpgradeFinding]:
    """Requests are not traced to the `LLM` that gets them, so the whole scan's settings count."""
    callees = (new.follow(use.ref) for use in uses if isinstance(use, CallUse))
    backends = {llm.backend(new.package, it.symbol) for it in callees if isinstance(it, Found)}
    settings = [setting for use in uses for setting in _settings(use)]
    return _ignored(settings, set(filter(None, backends)), new.version)


def met_by_command(
    use: CommandUse, traffic: Traffic | None, old: Routes, new: Routes
) -> Iterator[UpgradeFinding]:
    """Requests are private, so a warning gives only the line of the first and a field's name."""
    settings, backend = effective_settings(use, new)
    requests = list(_requests(traffic))
    for issue in _issues_of(new.version):
        for trigger in triggers().get(issue.id, ()):
            wanted = trigger.get("settings", {})
            if trigger.get("backend", backend) != backend or not _hold(wanted, settings):
                continue
            if features := trigger.get("request"):
                using = [place for place, used in requests if used.issuperset(features)]
                place, name = min(using, default=None), " with ".join(features)
            else:
                given = [it for name in wanted if (it := settings.get(name)) and it.name]
                place, name = (given[0].place, given[0].name) if given else (None, "")
            if place:
                also = " The baseline has it too." if in_range(old.version, issue.versions) else ""
                said = f"known issue {issue.id}: {_described(issue, new.version)}{also}"
                yield UpgradeFinding(place, name, "known-issue", said)
    fields = {name: place for place, used in reversed(requests) for name in used}
    sent = [("SamplingParams", Keyword(name, place)) for name, place in fields.items()]
    yield from _ignored([*_settings(use), *sent], {backend}, new.version)


@cache
def triggers() -> dict[str, list[dict[str, Any]]]:
    return read_toml(Path(__file__).with_name("triggers.toml"))


def _hold(wanted: Mapping[str, str], settings: Mapping[str, Keyword]) -> bool:
    values = ((_value(settings[name]) if name in settings else "") for name in wanted)
    return all(re.fullmatch(p, v, re.I) for p, v in zip(wanted.values(), values, strict=True))


def _value(setting: Keyword) -> str:
    return "a mapping" if setting.nested else setting.text or setting.scalar


def _requests(traffic: Traffic | None) -> Iterator[tuple[Place, set[str]]]:
    """The first of each kind of request, and what it uses."""
    if traffic is None:
        return
    for features, group in traffic.groups.items():
        used = set(features)
        if "sampling" not in used:  # a greedy request loses nothing where sampling is ignored
            used -= {"temperature", "top_k", "top_p", "min_p", "seed"}
        elif "temperature" in used:
            used.add("temperature>0")
        yield Place(shown(traffic.path), group.first.line), used


def _issues_of(version: str) -> Iterator[KnownIssue]:
    return (issue for issue in suite_issues().values() if in_range(version, issue.versions))


def _described(issue: KnownIssue, version: str) -> str:
    presumed = f"It is presumed in {version}." if issue.is_presumed_in(version) else ""
    return " ".join(f"{issue.feature}. {issue.note} {presumed} {issue.link}".split())


def _ignored(
    found: Iterable[Setting], backends: set[str], version: str
) -> Iterator[UpgradeFinding]:
    settings = [(_plain(f"{owner}.{it.name}"), it) for owner, it in found]
    values = {(name, _plain(it.value.step if it.value else it.text)) for name, it in settings}
    for issue in _issues_of(version):
        ignores = issue.ignores
        if ignores is None or (ignores.backend and backends and ignores.backend not in backends):
            continue
        if not values & {(_plain(f"LLM.{k}"), _plain(v)) for k, v in ignores.unless.items()}:
            options = {_plain(option): option for option in ignores.options}
            said = f"may be ignored: {_described(issue, version)}"
            for name, keyword in (setting for setting in settings if setting[0] in options):
                yield UpgradeFinding(keyword.place, options[name], "known-issue", said)


def _settings(use: Use) -> Iterator[Setting]:
    """In YAML, the key `kv_cache_config` stands for `KvCacheConfig`."""
    if isinstance(use, NameUse) and use.assigned and use.ref.parent and use.ref.parent.parent:
        yield use.ref.parent.parent.step, Keyword(use.ref.step, use.place)  # `Class().name = ...`
    if isinstance(use, CallUse | CommandUse | OptionsUse):
        for keyword in use.keywords if isinstance(use, CallUse) else use.options:
            yield use.ref.step if isinstance(use, CallUse) else "LLM", keyword
            yield from ((keyword.name, inner) for inner in keyword.nested)


def _plain(name: object) -> str:
    return str(name).lower().replace("_", "")
