"""`trtllm-gate preflight`: which lines does an upgrade break?"""

import argparse
import gc
from pathlib import Path

from trtllm_gate.preflight import output
from trtllm_gate.preflight.judge.comparison import judge, pin_changes
from trtllm_gate.preflight.report import PreflightReport
from trtllm_gate.preflight.scan.paths import Scan
from trtllm_gate.preflight.sources.open import open_side
from trtllm_gate.services.policy_table import find_policy_file
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.util.release_files import UnreachableError

_SIDE = "a version, a wheel, an environment, a source tree, a run folder or 'installed'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", help=f"what you use now: {_SIDE}")
    parser.add_argument("candidate", metavar="CANDIDATE", help="what you would move to")
    paths = "your files or folders (default: the policy's services, or else the suite's own)"
    parser.add_argument("paths", metavar="PATH", nargs="*", type=Path, help=paths)
    policy = "the policy whose services are checked too (default: the nearest trtllm-gate.toml)"
    parser.add_argument("--policy", metavar="FILE", type=Path, help=policy)
    style = parser.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="print the report as JSON")
    style.add_argument("--github", action="store_true", help="print GitHub Actions annotations")
    parser.add_argument("--unresolved", action="store_true", help="list what could not be checked")


def run(args: argparse.Namespace) -> ExitStatus:
    # Syntax trees are millions of objects that stay alive, and sweeping them doubles the time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        scan = Scan().read(args.paths, args.policy or find_policy_file(Path.cwd()))
        is_own = bool(args.paths or scan.services)
        report = _report(
            args.baseline, args.candidate, scan if is_own else Scan().read(_suite_paths())
        )
    finally:
        if was_enabled:
            gc.enable()
    if args.json:
        print(output.as_json(report))
    elif args.github:
        print(output.as_annotations(report, args.unresolved))
    else:
        print(output.as_text(report, args.unresolved, summarise=not is_own))
    return report.status


def _report(old: str, new: str, scan: Scan) -> PreflightReport:
    baseline, candidate = open_side(old), open_side(new)
    pins = pin_changes(baseline.metadata, candidate.metadata)
    report = PreflightReport(
        baseline.metadata.version or old, candidate.metadata.version or new, pins
    )
    if baseline.api is None or candidate.api is None:
        troubles = dict.fromkeys(filter(None, (baseline.trouble, candidate.trouble)))
        report.not_compared = "; ".join(troubles)
        return report
    try:
        judge(report, scan, baseline.api, candidate.api)
        report.files = scan.files
    except UnreachableError as error:
        report.not_compared = str(error)
    return report


def _suite_paths() -> list[Path]:
    """The suite's code and its recipes."""
    folders = [
        suite_root() / "tests",
        suite_root() / "fixtures",
        Path(__file__).parents[1] / "testkit",
    ]
    code = [file for folder in folders for file in folder.rglob("*.py")]
    return [*code, *(suite_root() / "engines").rglob("*.toml")]
