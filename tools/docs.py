"""Write the parts of the manual that are made from the project's lists.

    python -m tools.docs

These are docs/known-issues.md, and the list under "Not tested" in docs/coverage.md. A selftest
fails until they agree with the lists.
"""

import re
from pathlib import Path

from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.releases import in_range
from trtllm_gate.reports.markup import prose, table
from trtllm_gate.reports.untested import beyond_the_suite
from trtllm_gate.storage.suite import suite_issues

DOCS = Path(__file__).parents[1] / "docs"

# The heading of each column, and the version that stands for it.
_RELEASES = {
    "0.16": "0.16.0.dev2024121000",
    "1.0": "1.0.0",
    "1.1": "1.1.0",
    "1.2.1": "1.2.1",
    "1.3 rc3": "1.3.0rc3",
    "1.3 rc20": "1.3.0rc20",
    "Later": "1.4.0",
}
_OPENING = """# Known issues

This page shows which releases have which bugs, and what to do about each. `python -m tools.docs`
makes it from [fixtures/known_issues.toml](../fixtures/known_issues.toml), which has each issue's
exact range, its evidence and its tests.

| Sign | The release |
|---|---|
| ● | was seen to have it: it was reproduced there, read in its source, or reported |
| ○ | is presumed to have it, since nothing shows that it is free of it |
| | lacks the feature, has the fix, or passes the issue's tests |

An issue's id can be [required or waived](verdict.md#the-policy) in a policy.
"""


def pages() -> dict[Path, str]:
    """What each page should hold."""
    coverage = DOCS / "coverage.md"
    bullets = "".join(f"- {phrase}\n" for phrase in beyond_the_suite())
    first_list = re.compile(r"(^## Not tested\n.*?\n\n)(?:(?:- |  )[^\n]*\n)+", re.M | re.S)
    text, found = first_list.subn(lambda match: match[1] + bullets, coverage.read_text(), count=1)
    if not found:
        raise SystemExit(f"{coverage} has no list under the heading 'Not tested'")
    return {coverage: text, DOCS / "known-issues.md": _known_issues()}


def _known_issues() -> str:
    by_area: dict[str, list[list[str]]] = {}
    for issue in suite_issues().values():
        folders = (pattern.split("/")[1] for pattern in issue.tests)
        area = next((folder for folder in folders if "*" not in folder), "several areas")
        by_area.setdefault(area, []).append(_row(issue))
    head = ["Issue", *_RELEASES, "What to do"]
    tables = (f"\n## {area}\n\n{table(head, rows)}\n" for area, rows in sorted(by_area.items()))
    return _OPENING + "".join(tables)


def _row(issue: KnownIssue) -> list[str]:
    fix = f" ([fix]({issue.fix}))" if issue.fix else ""
    name = f"{prose(issue.feature)}: [`{issue.id}`]({issue.link}){fix}"
    return [name, *(_sign(issue, version) for version in _RELEASES.values()), prose(issue.remedy)]


def _sign(issue: KnownIssue, version: str) -> str:
    if not in_range(version, issue.versions):
        return ""
    return "○" if issue.is_presumed_in(version) else "●"


def main() -> None:
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
