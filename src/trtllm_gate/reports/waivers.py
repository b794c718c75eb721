"""The lines of a policy that would waive a cause."""

import json
from datetime import timedelta

from trtllm_gate.reports.groups import ChangeGroup
from trtllm_gate.storage.suite import suite_issues
from trtllm_gate.verdict.changes import Change
from trtllm_gate.verdict.policy import Policy, is_waivable

_VALID_FOR = timedelta(days=90)
_MOST_PATTERNS = 3


def waiver_lines(group: ChangeGroup, policy: Policy) -> str:
    """TOML to put at the end of the policy, or nothing if the cause needs or takes no waiver."""
    changes = [change for change in group.changes if group.grave and is_waivable(change)]
    listed = [change for change in changes if change.known_issue in suite_issues()]
    subjects = [{"issue": name} for name in sorted({change.known_issue for change in listed})]
    unlisted = [change for change in changes if change.known_issue not in suite_issues()]
    for signature in sorted({change.signature for change in unlisted}):
        alike = [change for change in unlisted if change.signature == signature]
        subjects += [{"test": pattern, "signature": signature} for pattern in _patterns(alike)]
    return "\n\n".join(_table(subject, policy) for subject in subjects)


def _patterns(changes: list[Change]) -> list[str]:
    """The narrowest that are still few: the tests themselves, their functions, or their files."""
    tests = sorted({change.test for change in changes})
    functions = sorted({f"{it.partition('[')[0]}[*" if "[" in it else it for it in tests})
    files = sorted({f"{it.partition('::')[0]}::*" if "::" in it else it for it in tests})
    return next((each for each in (tests, functions) if len(each) <= _MOST_PATTERNS), files)


def _table(subject: dict[str, str], policy: Policy) -> str:
    prefix = "tool.trtllm-gate." if policy.source.endswith("pyproject.toml") else ""
    texts = {**subject, "reason": "Say why this does not affect you."}
    lines = [f"{key} = {json.dumps(text, ensure_ascii=False)}" for key, text in texts.items()]
    return "\n".join([f"[[{prefix}waiver]]", *lines, f"expires = {policy.today + _VALID_FOR}"])
