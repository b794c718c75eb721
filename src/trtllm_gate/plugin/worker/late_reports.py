"""Reporting a listed test only after its teardown, when all that its runtime printed is known.

A request may fail a moment before the runtime logs why. Reported at once, that failure would stop
a run with -x, though the cause turns out to be a known issue.
"""

import json

import pytest
from _pytest.runner import runtestprotocol

from trtllm_gate.plugin.failures import show_failure
from trtllm_gate.plugin.protocol import Progress
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import Attempt, Outcome
from trtllm_gate.util.jsonfile import decode


class LateReports:
    def __init__(self, issues: list[KnownIssue]) -> None:
        self._issues = issues

    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        if not any(issue.lists(item.nodeid) for issue in self._issues):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        attempt = decode(Progress, json.loads(vars(reports[-1])["gate"])).attempt
        if attempt.known_issue:
            shown = Attempt(Outcome.PASSED)
            for report in (each for each in reports if not each.passed):
                show_failure(report, shown, attempt)
                shown = attempt
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True
