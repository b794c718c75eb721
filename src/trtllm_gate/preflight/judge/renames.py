"""The likely new name of something that is gone. No guess is better than a wrong one."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from functools import cache

from trtllm_gate.preflight.api.model import Symbol
from trtllm_gate.preflight.api.package import BINDINGS, Package
from trtllm_gate.util.release_files import PACKAGE

_SIMILAR = 0.8
_SYNONYMS = {"length": "token"}
# Stems of words that come and go without changing what a name means.
_QUALIFIERS = {"enabl", "us", "new", "random", "num", "m", "config", "dir", "path", "get"}


def likely_name(old: str, before: Collection[str], after: Collection[str]) -> str | None:
    """A new name that resembles `old`, or an existing one that is `old` less a qualifier."""
    return _likely_name(old, frozenset(before), frozenset(after))


@cache  # a large repository repeats the same few names
def _likely_name(old: str, before: frozenset[str], after: frozenset[str]) -> str | None:
    visible = [name for name in after if not name.startswith("_") or old.startswith("_")]
    scores = {name: _score(old, name, is_new=name not in before) for name in visible}
    best = max(scores.values(), default=0)
    winners = [name for name, score in scores.items() if score == best]
    return winners[0] if best >= _SIMILAR and len(winners) == 1 else None


def new_home(package: Package, name: str) -> str | None:
    """The shortest dotted name by which the candidate offers a class or function `name`."""
    homes: dict[Symbol, str] = {}
    for module_name in _modules_to_search(package, name):
        module = package.module(module_name)
        symbol = package.member(module, name) if module and name in module.members else None
        if symbol and symbol.kind in ("class", "function"):
            homes.setdefault(symbol, f"{module_name}.{name}")
    return next(iter(homes.values())) if len(homes) == 1 else None


def likely_module(old: str, before: Package, after: Package) -> str | None:
    parent, _, name = old.rpartition(".")
    new = after.module_names - before.module_names
    moved = [module for module in new if module.rpartition(".")[2] == name]
    if len(moved) == 1:
        return moved[0]
    siblings = [module.rpartition(".")[2] for module in new if module.rpartition(".")[0] == parent]
    close = [s for s in siblings if SequenceMatcher(None, name, s).ratio() >= 0.7]
    return f"{parent}.{close[0]}" if len(close) == 1 else None


def _modules_to_search(package: Package, name: str) -> list[str]:
    """Of a remote wheel only the public packages, since each file costs a request."""
    public = [PACKAGE, *(f"{PACKAGE}.{n}" for n in ("llmapi", "runtime", "models", "executor"))]
    if package.files.remote:
        return [*public, f"{BINDINGS}.executor", BINDINGS]
    defines = re.compile(rf"\n(?:class|def) {re.escape(name)}\b".encode())
    files = ((module, package.file_of(module)) for module in sorted(package.module_names))
    sources = ((module, b"\n" + package.files.read(file)) for module, file in files if file)
    defining = [module for module, source in sources if defines.search(source)]
    return [*public, *defining] if defining else [f"{BINDINGS}.executor", BINDINGS]


def _words(name: str) -> set[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|\d+", name)
    stems = (re.sub(r"(ed|e|s)$", "", word.lower()) for word in words)
    return {_SYNONYMS.get(stem, stem) for stem in stems}


def _score(old: str, name: str, is_new: bool) -> float:
    old_words, words = _words(old), _words(name)
    if old_words == words:
        return 1.0
    differing = old_words ^ words
    is_shortened = words < old_words
    if len(differing) == 1 and differing <= _QUALIFIERS and (is_new or is_shortened):
        return 0.9 if is_new else 0.85
    return SequenceMatcher(None, old, name).ratio() - 0.05 if is_new else 0
