"""Options that the candidate accepts, and that a known issue says it ignores."""

from collections.abc import Iterator

from trtllm_gate.preflight.api import llm
from trtllm_gate.preflight.judge.routes import Found, Routes
from trtllm_gate.preflight.report import UpgradeFinding
from trtllm_gate.preflight.scan.uses import CallUse, CommandUse, Keyword, NameUse, OptionsUse, Use
from trtllm_gate.records.releases import in_range
from trtllm_gate.storage.suite import suite_issues


def ignored_options(uses: list[Use], version: str, new: Routes) -> Iterator[UpgradeFinding]:
    """Requests are not traced to the `LLM` that gets them, so the whole scan's settings count."""
    settings = [(_plain(f"{owner}.{it.name}"), it) for use in uses for owner, it in _settings(use)]
    values = {(name, _plain(it.value.step if it.value else it.text)) for name, it in settings}
    callees = (new.follow(use.ref) for use in uses if isinstance(use, CallUse))
    backends = {llm.backend(new.package, it.symbol) for it in callees if isinstance(it, Found)}
    backends.discard(None)
    for issue in (it for it in suite_issues().values() if in_range(version, it.versions)):
        ignores = issue.ignores
        if ignores is None or (ignores.backend and backends and ignores.backend not in backends):
            continue
        if not values & {(_plain(f"LLM.{k}"), _plain(v)) for k, v in ignores.unless.items()}:
            options = {_plain(option): option for option in ignores.options}
            said = " ".join(f"may be ignored: {issue.feature}. {issue.note} {issue.link}".split())
            for name, keyword in (setting for setting in settings if setting[0] in options):
                yield UpgradeFinding(keyword.place, options[name], "known-issue", said)


def _settings(use: Use) -> Iterator[tuple[str, Keyword]]:
    """Each with its class. In YAML, the key `kv_cache_config` stands for `KvCacheConfig`."""
    if isinstance(use, NameUse) and use.assigned and use.ref.parent and use.ref.parent.parent:
        yield use.ref.parent.parent.step, Keyword(use.ref.step, use.place)  # `Class().name = ...`
    if isinstance(use, CallUse | CommandUse | OptionsUse):
        for keyword in use.keywords if isinstance(use, CallUse) else use.options:
            yield use.ref.step if isinstance(use, CallUse) else "LLM", keyword
            yield from ((keyword.name, inner) for inner in keyword.nested)


def _plain(name: object) -> str:
    return str(name).lower().replace("_", "")
