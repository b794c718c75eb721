"""`trtllm-gate check BASELINE CANDIDATE --out DIR [-- PYTEST_ARGS]`"""

import argparse
from pathlib import Path

from trtllm_gate.errors import ExitStatus, InputError
from trtllm_gate.folders import claim
from trtllm_gate.gate.launch import Launch
from trtllm_gate.gate.options import TARGETS, add_out_and_pytest_args, interrupted
from trtllm_gate.gate.report import FILE_NAME, Side, render, write_verdict
from trtllm_gate.gate.verdict import judge
from trtllm_gate.record import load_run
from trtllm_gate.targets import parse_target

_SIDES = ("baseline", "candidate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for side in _SIDES:
        parser.add_argument(side, metavar=side.upper(), help=f"a run folder, {TARGETS}")
    add_out_and_pytest_args(parser, f"the folder for {FILE_NAME} and the new runs")


def run(args: argparse.Namespace) -> ExitStatus:
    claim(args.out, [FILE_NAME])  # first, so that no error below leaves an old verdict standing
    plans = [_plan(vars(args)[side], args.out / side, args.pytest_args) for side in _SIDES]
    _prepare(plans, args.pytest_args)
    try:
        baseline, candidate = (p if isinstance(p, Side) else Side(p.folder, p.run()) for p in plans)
    except KeyboardInterrupt:
        return interrupted()
    verdict = judge(baseline.run, candidate.run)
    try:
        write_verdict(args.out, verdict, baseline, candidate)
    except OSError as error:
        raise InputError(f"cannot write to {args.out}: {error.strerror}") from error
    print(f"\n{render(verdict, baseline, candidate)}\n\nSaved in {args.out / FILE_NAME}")
    return verdict.status


def _plan(text: str, folder: Path, pytest_args: list[str]) -> Side | Launch:
    target = parse_target(text)
    if isinstance(target, Path):
        return Side(target, load_run(target))
    return Launch(target, folder, pytest_args)


def _prepare(plans: list[Side | Launch], pytest_args: list[str]) -> None:
    saved = [plan.folder.resolve() for plan in plans if isinstance(plan, Side)]
    launches = [plan for plan in plans if isinstance(plan, Launch)]
    if pytest_args and not launches:
        raise InputError("both sides are saved runs, so pytest's arguments would have no effect")
    for launch in launches:
        if launch.folder.resolve() in saved:
            raise InputError(f"the new run would replace the saved run {launch.folder}")
        launch.make_room()
