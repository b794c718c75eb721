"""`trtllm-gate check BASELINE CANDIDATE --out DIR [--policy FILE] [--repeat N] [-- PYTEST_ARGS]`"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from trtllm_gate.commands.options import TARGETS, add_out_and_pytest_args
from trtllm_gate.commands.policy_file import find_policy, percent, read_policy
from trtllm_gate.records.perf import load_samples
from trtllm_gate.records.run import FILE_NAME, load_run
from trtllm_gate.reports import terminal
from trtllm_gate.reports.evidence import Side
from trtllm_gate.reports.report import Report
from trtllm_gate.reports.write import FILES, write_reports
from trtllm_gate.runner.launch import Launch
from trtllm_gate.runner.measure import measure
from trtllm_gate.storage.folders import exclusive, reserve_files
from trtllm_gate.targets import parse_target
from trtllm_gate.util.console import say
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.verdict.judge import judge
from trtllm_gate.verdict.policy import EVERY_METRIC, Policy
from trtllm_gate.verdict.speed import load_speed

_SIDES = ("baseline", "candidate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in _SIDES:
        parser.add_argument(side, metavar=side.upper(), help=f"a run folder, {TARGETS}")
    add_out_and_pytest_args(parser, "the folder for the reports and the new runs")
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help="default: trtllm-gate.toml, or [tool.trtllm-gate] in pyproject.toml",
    )
    parser.add_argument("--perf", action="store_true", help="also compare speed and memory")
    parser.add_argument(
        "--perf-threshold",
        metavar="PERCENT",
        help="as --perf, and block on a metric that is worse by more than this",
    )


def run(args: argparse.Namespace) -> ExitStatus:
    if (args.out / FILE_NAME).exists():
        raise InputError(f"{args.out} is a run folder; the reports need a folder of their own")
    with ExitStack() as locks:
        locks.enter_context(exclusive(args.out))
        # First, so that no later error leaves an old verdict standing.
        reserve_files(args.out, list(FILES))
        report = _compare(args, locks)
        write_reports(report, args.out)
    say(f"{terminal.render(report)}\n")
    say(f"{report.verdict.name.upper()}{report.label}. Saved in {args.out}: {', '.join(FILES)}")
    return report.verdict.status


def _compare(args: argparse.Namespace, locks: ExitStack) -> Report:
    policy, with_perf = _policy(args), args.perf or args.perf_threshold is not None
    plans = {side: _plan(side, args) for side in _SIDES}
    _prepare(list(plans.values()), args, with_perf, locks)
    baseline, candidate = (_side(name, plan) for name, plan in plans.items())
    if with_perf and baseline.run.runtime and candidate.run.runtime:
        targets = {it.folder: it.target for it in plans.values() if isinstance(it, Launch)}
        measure(targets, args.pytest_args)
    speed = load_speed(baseline.folder, candidate.folder) if with_perf else None
    verdict = judge(baseline.run, candidate.run, policy, speed)
    return Report(verdict, baseline, candidate, policy, speed)


def _policy(args: argparse.Namespace) -> Policy:
    policy = read_policy(args.policy) if args.policy else find_policy(Path.cwd())
    if args.perf_threshold is None:
        return policy
    threshold = percent(args.perf_threshold, "--perf-threshold")
    return replace(policy, thresholds={EVERY_METRIC: threshold})


def _plan(side: str, args: argparse.Namespace) -> Side | Launch:
    target = parse_target(vars(args)[side])
    if isinstance(target, Path):
        return Side(target, load_run(target))
    return Launch(target, args.out / side, args.pytest_args, args.repeat, args.verbose)


def _prepare(
    plans: list[Side | Launch], args: argparse.Namespace, with_perf: bool, locks: ExitStack
) -> None:
    saved = [plan.folder.resolve() for plan in plans if isinstance(plan, Side)]
    launches = [plan for plan in plans if isinstance(plan, Launch)]
    if args.pytest_args and not launches:
        raise InputError("both sides are saved runs, so pytest's arguments would have no effect")
    if args.repeat > 1 and not launches:
        raise InputError("both sides are saved runs, so --repeat would have no effect")
    if with_perf:
        for folder in saved:
            load_samples(folder)  # refuses a run without them now, not after an hour
    for launch in launches:
        if launch.folder.resolve() in saved:
            raise InputError(f"the new run would replace the saved run {launch.folder}")
        locks.enter_context(exclusive(launch.folder))
        launch.make_room()
    for launch in launches:
        launch.install()


def _side(name: str, plan: Side | Launch) -> Side:
    if isinstance(plan, Side):
        return plan
    say(f"Running the suite on the {name}, {plan.target}")
    side = Side(plan.folder, plan.run())
    say("")
    return side
