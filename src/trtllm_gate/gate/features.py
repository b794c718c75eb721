"""The features that the suite's known issues name, whichever release has the issue."""

import fnmatch
import functools
import re
from dataclasses import dataclass

from trtllm_gate.suite_files import suite_root
from trtllm_gate.tomlfile import read_toml


@dataclass(frozen=True)
class Feature:
    id: str
    title: str
    link: str
    note: str
    signatures: tuple[str, ...]
    tests: tuple[str, ...]

    def lists(self, test: str) -> bool:
        return any(matches(pattern, test) for pattern in self.tests)


def matches(pattern: str, text: str) -> bool:
    """Only `*` is special, since test ids hold brackets."""
    return _compiled(pattern).match(text) is not None


@functools.cache
def features() -> dict[str, Feature]:
    path = suite_root() / "fixtures" / "known_issues.toml"
    return {
        issue["id"]: Feature(
            id=issue["id"],
            title=issue["feature"],
            link=issue["link"],
            note=issue.get("note", ""),
            signatures=_several(issue["signature"]),
            tests=_several(issue["tests"]),
        )
        for issue in (read_toml(path).get("issue", []) if path.exists() else [])
    }


def feature_of(test: str, signature: str) -> Feature | None:
    """The feature whose known failure looks like this one."""
    alike = (feature for feature in features().values() if signature in feature.signatures)
    return next((feature for feature in alike if feature.lists(test)), None)


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]").replace("?", "[?]")))


def _several(value: str | list[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)
