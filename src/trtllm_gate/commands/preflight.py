"""`trtllm-gate preflight`: which lines does an upgrade break?"""

import argparse
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trtllm_gate.preflight import output
from trtllm_gate.preflight.judge.comparison import judge, pin_changes
from trtllm_gate.preflight.report import Report
from trtllm_gate.preflight.scan.paths import scan_paths
from trtllm_gate.preflight.scan.uses import Scan, Unresolved
from trtllm_gate.preflight.sources.open import Side, open_side
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.util.release_files import UnreachableError

_SIDE = "a version, a wheel, an environment, a source tree, a run folder or 'installed'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", help=f"what you use now: {_SIDE}")
    parser.add_argument("candidate", metavar="CANDIDATE", help="what you would move to")
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=Path,
        help="your files or folders (default: the regression suite's own)",
    )
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="print the report as JSON")
    style.add_argument("--github", action="store_true", help="print GitHub Actions annotations")
    parser.add_argument("--unresolved", action="store_true", help="list what could not be checked")


def run(args: argparse.Namespace) -> ExitStatus:
    with _without_garbage_collection():
        report = _report(args.baseline, args.candidate, args.paths or _suite_paths())
    if args.json:
        print(output.as_json(report))
    elif args.github:
        print(output.as_annotations(report, args.unresolved))
    else:
        print(output.as_text(report, args.unresolved, summarise=not args.paths))
    return report.status


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Syntax trees are millions of objects that stay alive, and sweeping them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _report(old: str, new: str, paths: list[Path]) -> Report:
    scan = scan_paths(paths)
    baseline, candidate = open_side(old), open_side(new)
    pins = pin_changes(baseline.metadata, candidate.metadata)
    report = Report(baseline.metadata.version or old, candidate.metadata.version or new, pins)
    _compare(report, scan, baseline, candidate)
    return report


def _compare(report: Report, scan: Scan, baseline: Side, candidate: Side) -> None:
    if baseline.api is None or candidate.api is None:
        troubles = dict.fromkeys(filter(None, (baseline.trouble, candidate.trouble)))
        report.not_compared = "; ".join(troubles)
        return
    try:
        report.findings, report.unresolved = judge(scan.uses, baseline.api, candidate.api)
    except UnreachableError as error:
        report.not_compared = str(error)
        return
    report.files, report.unread = scan.files, scan.unread
    report.checked = sum(not isinstance(use, Unresolved) for use in scan.uses)


def _suite_paths() -> list[Path]:
    folders = [suite_root() / name for name in ("tests", "fixtures", "engines")]
    paths = [*folders, Path(__file__).parents[1] / "testkit"]
    return [path for path in paths if path.exists()]
