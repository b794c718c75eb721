"""`junit.xml`: a case for the verdict, then one for each test. Only what stops an upgrade fails."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from trtllm_gate.records.run import Outcome, Result
from trtllm_gate.reports import terminal
from trtllm_gate.reports.evidence import rerun_command
from trtllm_gate.reports.groups import ChangeGroup
from trtllm_gate.reports.report import Report
from trtllm_gate.reports.text import clean, one_line
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.attempts import counted_attempt
from trtllm_gate.verdict.changes import Change, Effect, Kind

_TAGS = {Effect.BLOCKED: "failure", Effect.INCONCLUSIVE: "error", Effect.SHOWN: "skipped"}
_VERDICT_TAGS = {ExitStatus.BLOCKED: "failure", ExitStatus.INCONCLUSIVE: "error"}
_PASSES = (Kind.FIXED, Kind.OTHER_ERROR)
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"trtllm-gate{report.label}")
    _verdict(suite, report)
    groups = {change: group for group in reversed(report.groups) for change in group.changes}
    told = [it for it in report.verdict.condensed if it.kind not in _PASSES]
    for change in told:
        _change(suite, change, groups, report)
    changed = {change.test for change in told}
    for test, result in report.candidate.run.tests.items():
        if test not in changed:
            _unchanged(suite, test, result, report)
    suite.set("tests", str(len(suite)))
    for attribute, tag in _COUNTS.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _verdict(suite: Element, report: Report) -> None:
    case = SubElement(suite, "testcase", classname="trtllm-gate", name="verdict")
    if tag := _VERDICT_TAGS.get(report.verdict.status):
        message = one_line(f"{report.headline}. {report.groups[0].summary}")
        SubElement(case, tag, message=message).text = terminal.render(report, verbose=True)
    else:
        SubElement(case, "system-out").text = terminal.render(report, verbose=True)


def _change(
    suite: Element, change: Change, groups: dict[Change, ChangeGroup], report: Report
) -> None:
    group = groups[change]
    case = _case(suite, change.test if "::" in change.test else f"{change.test}::{group.title}")
    message = "; ".join(filter(None, (group.summary, change.confirmation, change.excuse)))
    outcome = SubElement(
        case, _TAGS[change.effect], message=one_line(message), type=change.kind.value
    )
    evidence = group.evidence.get(change.test)
    cause = evidence.finding.cause if evidence and evidence.finding else group.words.cause
    parts = [change.message, *(f"Also [{it.signature}]: {it.message}" for it in change.also)]
    parts += [cause, group.words.remedy, group.words.link, rerun_command(change, group.side.run)]
    outcome.text = clean("\n\n".join(filter(None, [*parts, evidence.log if evidence else ""])))
    _rates(case, change.test, report)


def _unchanged(suite: Element, test: str, result: Result, report: Report) -> None:
    case, attempt = _case(suite, test), counted_attempt(result)
    case.set("time", f"{attempt.seconds if attempt else 0:.3f}")
    if attempt is None:
        SubElement(case, "skipped", message="no result")
    elif attempt.not_testable:
        message = one_line(f"not testable on this target: {attempt.message}")
        SubElement(case, "skipped", message=message, type=attempt.signature)
    elif attempt.outcome is not Outcome.PASSED:
        SubElement(case, "skipped", message=one_line(attempt.message))
    _rates(case, test, report)


def _rates(case: Element, test: str, report: Report) -> None:
    if test in report.rates:
        SubElement(case, "system-out").text = str(report.rates[test])


def _case(suite: Element, test: str) -> Element:
    path, _, name = clean(test).partition("::")
    module = path.removesuffix(".py").replace("/", ".")
    return SubElement(suite, "testcase", classname=module, name=name)
