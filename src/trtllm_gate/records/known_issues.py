"""Failures that a release is known to have. One is expected only with its own signature."""

import fnmatch
import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from trtllm_gate.records.releases import in_range
from trtllm_gate.records.run import SIMULATOR, Issue, Runtime
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.tomlfile import Types, check_table, read_toml

EVIDENCE = {
    "report": "reported upstream",
    "source": "from a reading of source",
    "reproduced": "reproduced on source",
}
_NAME_OF_A_SERVICE = re.compile(r"\([\w-]+\)")
_REQUIRED: Types = {
    **dict.fromkeys(("id", "feature", "link", "versions", "evidence"), str),
    "signature": (str, list),
    "tests": list,
}
_TEXTS = ("note", "fix", "remedy")
_OPTIONAL: Types = {
    **dict.fromkeys(_TEXTS, str),
    "seen": list,
    "loop_error": (str, list),
    "ignores": dict,
    "intermittent": bool,
}


@dataclass(frozen=True)
class IgnoredOptions:
    """Options, each as `Class.keyword`, that a release accepts and that then have no effect.

    Only `backend` is affected, if one is named. Any of the `LLM` settings in `unless` avoids it.
    """

    options: tuple[str, ...] = ()
    backend: str | None = None
    unless: dict[str, object] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class KnownIssue:
    id: str
    feature: str
    link: str
    versions: str
    """The range of releases that are taken to have it."""
    evidence: str
    signatures: tuple[str, ...]
    tests: tuple[str, ...]
    note: str = ""
    ignores: IgnoredOptions | None = None
    intermittent: bool = False
    """It shows only now and then, so its failures are retried to see whether they still do."""
    seen: tuple[str, ...] = ()
    """The releases on which it was reproduced, read or reported. In the others it is presumed."""
    fix: str = ""
    """A link to upstream's fix."""
    remedy: str = ""
    """What a user can do, in one short sentence. Issues with the same remedy are shown together."""
    loop_errors: tuple[str, ...] = ()
    """If it kills the event loop, the log has one of these texts. With none, any death fits."""

    def lists(self, test: str) -> bool:
        """A service's test, such as `test_x[served(chat)]`, may be listed without the name."""
        plain = _NAME_OF_A_SERVICE.sub("", test)
        return any(matches(pattern, it) for pattern in self.tests for it in {test, plain})

    def applies_to(self, runtime: Runtime) -> bool:
        has_the_bugs = runtime.kind != SIMULATOR or runtime.stock
        return has_the_bugs and in_range(runtime.version, self.versions)

    def is_presumed_in(self, version: str) -> bool:
        """An entry without `seen` gives its evidence for the whole of its range."""
        return bool(self.seen) and not any(in_range(version, f"=={it}") for it in self.seen)

    def as_recorded(self, version: str, selected: Iterable[str]) -> Issue:
        """The entry for the record of a run of the `selected` tests on this version."""
        return Issue(
            self.id,
            self.feature,
            self.link,
            self.evidence,
            tests=list(filter(self.lists, selected)),
            intermittent=self.intermittent,
            presumed=self.is_presumed_in(version),
            seen=list(self.seen),
            fix=self.fix,
        )


def issues_of(runtime: Runtime, issues: Iterable[KnownIssue]) -> list[KnownIssue]:
    """Those that apply. Where an issue is only presumed, we do not know the words of its error."""
    return [
        replace(issue, loop_errors=()) if issue.is_presumed_in(runtime.version) else issue
        for issue in issues
        if issue.applies_to(runtime)
    ]


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special, since test ids hold brackets."""
    return _compiled(pattern).match(text) is not None


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]").replace("?", "[?]")))


def explaining(issues: Iterable[KnownIssue], test: str, signature: str) -> KnownIssue | None:
    return next((i for i in issues if signature in i.signatures and i.lists(test)), None)


def read_issues(path: Path) -> list[KnownIssue]:
    document = read_toml(path)
    check_table(document, str(path), {}, {"issue": list})
    tables = enumerate(document.get("issue", []), start=1)
    issues = [_parse(table, f"{path}: issue {number}") for number, table in tables]
    for name, count in Counter(issue.id for issue in issues).items():
        if count > 1:
            raise InputError(f"{path}: {count} issues have the id {name!r}")
    return issues


def _parse(table: Any, where: str) -> KnownIssue:
    if not isinstance(table, dict):
        raise InputError(f"{where}: must be an [[issue]] table")
    check_table(table, where, _REQUIRED, _OPTIONAL)
    if not table["id"]:
        raise InputError(f"{where}: 'id' is empty")
    if table["evidence"] not in EVIDENCE:
        raise InputError(f"{where}: 'evidence' must be one of {', '.join(EVIDENCE)}")
    try:
        for bound in SpecifierSet(table["versions"]):
            bound.contains("1")  # only now are its numbers read, and one may be too long
    except ValueError as error:
        raise InputError(f"{where}: 'versions' is not a PEP 440 range: {error}") from error
    return KnownIssue(
        **{key: table[key] for key in ("id", "feature", "link", "versions", "evidence")},
        signatures=_strings(table, "signature", where),
        tests=_strings(table, "tests", where),
        **{key: table.get(key, "") for key in _TEXTS},
        seen=_seen(table, where),
        loop_errors=_strings(table, "loop_error", where) if "loop_error" in table else (),
        ignores=_ignored(table["ignores"], f"{where}: 'ignores'") if "ignores" in table else None,
        intermittent=table.get("intermittent", False),
    )


def _seen(table: dict[str, Any], where: str) -> tuple[str, ...]:
    versions = _strings(table, "seen", where) if "seen" in table else ()
    for version in versions:
        try:
            Version(version)
        except ValueError as error:
            raise InputError(f"{where}: 'seen': {version!r:.60} is not a version") from error
        if not in_range(version, table["versions"]):
            raise InputError(f"{where}: it was seen on {version}, which 'versions' leaves out")
    return versions


def _ignored(table: dict[str, Any], where: str) -> IgnoredOptions:
    check_table(table, where, {"options": list}, {"backend": str, "unless": dict})
    options = _strings(table, "options", where)
    for option in options:
        if not re.fullmatch(r"\w+\.\w+", option):
            raise InputError(f"{where}: write {option!r} as Class.keyword")
    if table.get("backend") not in (None, "pytorch", "tensorrt"):
        raise InputError(f'{where}: \'backend\' must be "pytorch" or "tensorrt"')
    return IgnoredOptions(options, table.get("backend"), table.get("unless", {}))


def _strings(table: dict[str, Any], key: str, where: str) -> tuple[str, ...]:
    values = [table[key]] if isinstance(table[key], str) else table[key]
    if not values or not all(value and isinstance(value, str) for value in values):
        raise InputError(f"{where}: {key!r} must hold one or more strings")
    return tuple(values)
