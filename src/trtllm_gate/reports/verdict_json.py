"""`verdict.json`, for programs. docs/formats.md describes it."""

import json

from trtllm_gate.reports.evidence import Side
from trtllm_gate.reports.report import Report
from trtllm_gate.reports.text import clean
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.verdict.changes import Change

FORMAT = 1


def render(report: Report) -> str:
    verdict = report.verdict
    document = {
        "format": FORMAT,
        "verdict": verdict.name,
        "simulated": verdict.simulated,
        "kind": verdict.kind,
        "partial": report.partial,
        "summary": [
            *(group.summary for group in report.groups),
            *(f"Newly passing: {mend}" for mend in report.mends),
        ],
        "overview": report.overview,
        "notes": report.notes,
        "not_tested": report.not_tested,
        "not_testable": report.not_testable,
        "policy": report.policy.source,
        "changes": [_change(change) for change in verdict.condensed],
        "lost": [
            {
                "capability": each.change.signature,
                "summary": each.change.message,
                "tests": each.tests,
            }
            for each in verdict.migrations
        ],
        "rates": list(report.rates.values()),
        "drift": [{**vars(drift), "margin": drift.margin} for drift in verdict.drift],
        "perf": report.speed.ratios if report.speed else [],
        **{name: _describe(side) for name, side in report.sides.items()},
    }
    # NaN and the infinities are not JSON, so they become null.
    return to_json(json.loads(to_json(document), parse_constant=lambda _: None)) + "\n"


def _change(change: Change) -> dict[str, object]:
    return vars(change) | {"message": clean(change.message), "also": [*map(_change, change.also)]}


def _describe(side: Side) -> dict[str, object]:
    kept = ("target", "runtime", "selection", "known_issues", "repeats", "services")
    return {"folder": str(side.folder.resolve()), **{key: vars(side.run)[key] for key in kept}}
