"""The files that `check` leaves in its folder."""

from pathlib import Path

from trtllm_gate.reports import html, junit, markdown, verdict_json
from trtllm_gate.reports.report import Report
from trtllm_gate.storage.folders import writing_to

# The verdict comes last, so that whoever finds it can rely on the rest.
FILES = {
    "report.html": html.render,
    "report.md": markdown.render,
    "junit.xml": junit.render,
    "verdict.json": verdict_json.render,
}


def write_reports(report: Report, folder: Path) -> None:
    for name, render in FILES.items():
        partial = folder / f".{name}.partial"
        with writing_to(folder):
            try:
                partial.write_text(render(report), encoding="utf-8", errors="replace")
                partial.replace(folder / name)
            finally:
                partial.unlink(missing_ok=True)
