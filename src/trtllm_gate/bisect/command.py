"""`trtllm-gate bisect GOOD BAD [--between TARGET...] [-- PYTEST_ARGS]`"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from trtllm_gate.bisect.search import Answer, narrow
from trtllm_gate.bisect.symptom import Symptom, describe
from trtllm_gate.cache.runs import new_run_folder
from trtllm_gate.errors import ExitStatus, InputError
from trtllm_gate.folders import claim
from trtllm_gate.gate.changes import Effect
from trtllm_gate.gate.launch import Launch
from trtllm_gate.gate.options import TARGETS, add_pytest_args
from trtllm_gate.gate.pytest_args import cache_of
from trtllm_gate.gate.verdict import judge
from trtllm_gate.jsonfile import write_json
from trtllm_gate.record import Run, load_run
from trtllm_gate.targets import parse_runtime, parse_target, version_of

_LISTING = "followed.json"
_ORDER = (
    "Upstream's version order is not always feature order: 0.18.0 lacks what 0.18.0.dev builds"
    " had. The change may have come and gone in releases that were not tried."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for end in ("good", "bad"):
        add(end, metavar=end.upper(), help=f"a run folder, {TARGETS}")
    which = parser.add_mutually_exclusive_group().add_argument
    which("--between", nargs="+", metavar="TARGET", help="try these, in this order, not the index")
    which("--pre", action="store_true", help="try the index's pre-releases too")
    add("--out", type=Path, metavar="DIR", help="the folder for the runs (default: in the cache)")
    add_pytest_args(parser)


def run(args: argparse.Namespace) -> ExitStatus:
    ends = [parse_target(args.good), parse_target(args.bad)]
    between = list(map(parse_runtime, args.between or ())) or _from_index(ends, args.pre)
    out = args.out or new_run_folder(cache_of(args.pytest_args))
    return _Bisection(out.absolute(), args.pytest_args).run(ends, between)


def _from_index(ends: list[str | Path], pre: bool) -> list[str]:
    from trtllm_gate.bisect.span import releases_between, to_try  # loads the HTTP libraries

    releases = releases_between(*ends)
    chosen = to_try(releases, ends, pre)
    if left_out := len(releases) - len(chosen):
        print(f"bisect: {left_out} pre-release(s) are left out; --pre includes them")
    return chosen


class _Bisection:
    def __init__(self, out: Path, pytest_args: Sequence[str]) -> None:
        self._out, self._pytest_args = out, pytest_args
        self._steps: list[str] = []

    def run(self, ends: list[str | Path], between: list[str]) -> ExitStatus:
        if saved := [e for e in ends if isinstance(e, Path) and self._holds(e)]:
            raise InputError(f"the new runs could replace the saved run {saved[0]}")
        claim(self._out, [_LISTING])
        only = [*self._pytest_args, f"--gate-only={self._out / _LISTING}"]
        launches = {it: Launch(it, self._folder(n, it), only) for n, it in enumerate(between, 1)}
        good, bad = self._ends(ends)
        if (symptom := _symptom(good, bad)) is None:
            return ExitStatus.INCONCLUSIVE
        write_json(self._out / _LISTING, symptom.tests)
        self._note(ends[1], Answer.BAD, describe(symptom.blockers))
        targets = [str(ends[0]), *launches, str(ends[1])]
        found = narrow(targets, lambda it: self._note(it, *symptom.examine(launches[it].run())))
        return self._conclude(found, simulated=bool(good.runtime and good.runtime.simulated))

    def _holds(self, folder: Path) -> bool:
        return folder.resolve().parent == self._out.resolve()

    def _ends(self, ends: list[str | Path]) -> list[Run]:
        plans = [
            load_run(end) if isinstance(end, Path) else Launch(end, folder, self._pytest_args)
            for end, folder in zip(ends, (self._out / "good", self._out / "bad"), strict=True)
        ]
        for plan in plans:
            if isinstance(plan, Launch):
                plan.install()
        return [plan if isinstance(plan, Run) else plan.run() for plan in plans]

    def _folder(self, number: int, target: str) -> Path:
        return self._out / f"{number}-{re.sub(r'[^A-Za-z0-9.+]+', '-', target)[-60:]}"

    def _note(self, target: str | Path, answer: Answer, reason: str) -> Answer:
        self._steps.append(f"{target}: {answer.value}: {reason}")
        print(f"bisect: {self._steps[-1]}")
        return answer

    def _conclude(self, found: list[str], simulated: bool) -> ExitStatus:
        last_good, *suspects = found
        label = " (SIMULATED)" if simulated else ""
        if len(suspects) == 1:
            print(f"\nFIRST BAD{label}: {suspects[0]}. The last good one is {last_good}.")
        else:
            names = ", ".join(suspects)
            print(f"\nINCONCLUSIVE{label}: the first bad one after {last_good} is among {names}.")
        print(*(f"  {step}" for step in self._steps), sep="\n")
        if any(map(version_of, found)):
            print(_ORDER)
        print(f"Saved in {self._out}")
        return ExitStatus.PASS if len(suspects) == 1 else ExitStatus.INCONCLUSIVE


def _symptom(good: Run, bad: Run) -> Symptom | None:
    """Check both ends: what is searched for must pass at one and block at the other."""
    verdict = judge(good, bad)
    if verdict.status is ExitStatus.PASS:
        raise InputError(f"nothing blocks the upgrade from {good.target} to {bad.target}")
    if blockers := [change for change in verdict.changes if change.effect is Effect.BLOCKED]:
        return Symptom(good, blockers)
    reason = f"{describe(verdict.changes)}: {verdict.changes[0].message}"
    print(f"\nINCONCLUSIVE: the two ends cannot be told apart: {reason}")
    return None
