"""`trtllm-gate check BASELINE CANDIDATE --out DIR [--policy FILE] [--repeat N] [-- PYTEST_ARGS]`"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from trtllm_gate.commands.options import TARGETS, add_out_and_pytest_args
from trtllm_gate.commands.policy_file import find_policy, percent, read_policy, with_services
from trtllm_gate.records.perf import load_samples
from trtllm_gate.records.run import FILE_NAME, load_run
from trtllm_gate.reports import terminal
from trtllm_gate.reports.evidence import Side
from trtllm_gate.reports.report import Report
from trtllm_gate.reports.write import FILES, write_reports
from trtllm_gate.runner.launch import Launch
from trtllm_gate.runner.measure import measure
from trtllm_gate.storage.folders import Earlier, exclusive, refuse_foreign, reserve_files
from trtllm_gate.targets import parse_target
from trtllm_gate.util.console import say, warn
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.verdict.judge import judge
from trtllm_gate.verdict.policy import EVERY_METRIC, Policy
from trtllm_gate.verdict.repeats import lucky_passes
from trtllm_gate.verdict.speed import load_speed

_SIDES = ("baseline", "candidate")
_REUSED = (
    "Reusing the run of {started} for the baseline, {target}. The release, the suite, the inputs"
    " and the GPU are the same. --fresh runs it again.\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in _SIDES:
        parser.add_argument(side, metavar=side.upper(), help=f"a run folder, {TARGETS}")
    add_out_and_pytest_args(parser, "the folder for the reports and the new runs")
    parser.add_argument(
        "--fresh", action="store_true", help="run the baseline even if a finished run would do"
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
        refuse_foreign(args.out, FILES)
        report = _replace_reports(args, locks)
    say(f"{terminal.render(report, args.verbose)}\n")
    say(f"{report.verdict.name.upper()}{report.label}. Saved in {args.out}: {', '.join(FILES)}")
    return report.verdict.status


def _replace_reports(args: argparse.Namespace, locks: ExitStack) -> Report:
    """While the command runs, and after it was cut short, the folder holds no verdict.

    Only bad input that has replaced no run leaves the folder just as it was.
    """
    earlier, plans = Earlier(args.out, list(reversed(FILES))), {}
    try:
        policy = _policy(args)
        plans = {side: _plan(side, args) for side in _SIDES}
        report = _compare(plans, policy, args, locks)
        reserve_files(args.out, list(FILES))
        write_reports(report, args.out)
        if report.baseline.run.tests or report.candidate.run.tests:
            earlier.remove()
        return report
    except InputError:
        has_new_runs = any(isinstance(it, Launch) and it.has_results for it in plans.values())
        if earlier.place and not has_new_runs:
            earlier.put_back()
            warn(f"nothing was replaced: the verdict in {args.out} is that of an earlier check")
        raise
    finally:
        if earlier.place:
            warn(f"the earlier reports are kept in {earlier.place}")


def _compare(
    plans: dict[str, Side | Launch], policy: Policy, args: argparse.Namespace, locks: ExitStack
) -> Report:
    with_perf = args.perf or args.perf_threshold is not None
    _prepare(list(plans.values()), args, with_perf, locks)
    baseline, candidate = _sides(plans["baseline"], plans["candidate"], not with_perf, args.fresh)
    if isinstance(launch := plans["candidate"], Launch):
        launch.retry_known_issues(candidate.run, baseline.run)
    if isinstance(launch := plans["baseline"], Launch) and args.repeat == 1:
        launch.repeat_until_they_fail(baseline.run, lucky_passes(baseline.run, candidate.run))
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
    return Launch(target, args.out / side, with_services(args), args.repeat, args.verbose)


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
        if inside := [it for it in saved if it.is_relative_to(launch.folder.resolve())]:
            raise InputError(f"the new run would replace the saved run {inside[0]}")
        locks.enter_context(exclusive(launch.folder))
        launch.check_folder(with_perf)
    for launch in launches:
        launch.install()


def _sides(
    baseline: Side | Launch, candidate: Side | Launch, to_reuse: bool, fresh: bool
) -> tuple[Side, Side]:
    """If a finished run may do for the baseline, the candidate goes first, to tell if it does."""
    if isinstance(baseline, Launch) and to_reuse and not fresh:
        saved_runs = baseline.saved_runs
        if saved_runs and saved_runs.folders:
            candidate = _side("candidate", candidate, to_reuse)
            if saved := saved_runs.like(candidate.run):
                run = baseline.reuse(saved)
                say(_REUSED.format(target=baseline.target, started=run.started))
                return Side(baseline.folder, run), candidate
    return _side("baseline", baseline, to_reuse), _side("candidate", candidate, to_reuse)


def _side(name: str, plan: Side | Launch, to_reuse: bool) -> Side:
    if isinstance(plan, Side):
        return plan
    say(f"Running the suite on the {name}, {plan.target}")
    side = Side(plan.folder, plan.run(to_reuse, retry_known=False))
    say("")
    return side
