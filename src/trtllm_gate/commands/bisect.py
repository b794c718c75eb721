"""`trtllm-gate bisect GOOD BAD [--between TARGET...] [-- PYTEST_ARGS]`

A release is bad if one of the tests that block the upgrade blocks there too. One that does not
install, does not import or leaves those tests unknown is passed over. If BAD itself does not
import, the search is for the first release that does not.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from trtllm_gate.commands.options import TARGETS, add_pytest_args
from trtllm_gate.commands.policy_file import with_services
from trtllm_gate.records.run import SIMULATOR, SOURCE, SOURCE_PREFIX, Run, kind_of, load_run
from trtllm_gate.records.summary import label_of
from trtllm_gate.runner.environments.available import Catalogue
from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.runner.launch import Launch
from trtllm_gate.runner.pytest_process import cache_of
from trtllm_gate.storage.folders import exclusive, reserve_files
from trtllm_gate.storage.prune import new_run_folder
from trtllm_gate.storage.trees import version_in
from trtllm_gate.targets import parse_runtime, parse_target, version_of
from trtllm_gate.util.console import say
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.util.jsonfile import write_json
from trtllm_gate.verdict.changes import Change, Effect
from trtllm_gate.verdict.judge import judge

_LISTING = "followed.json"
_ORDER = (
    "Upstream's version order is not always feature order: 0.18.0 lacks what 0.18.0.dev builds"
    " had. The change may have come and gone in releases that were not tried."
)


class Standing(str, Enum):
    GOOD = "good"
    BAD = "bad"
    PASSED_OVER = "passed over"


@dataclass(frozen=True)
class Symptom:
    good: Run
    blockers: list[Change]

    @property
    def tests(self) -> list[str]:
        """There are none if the bad end does not even import."""
        return sorted({change.test for change in self.blockers} & self.good.tests.keys())

    def examine(self, run: Run) -> tuple[Standing, str]:
        """The answer and its reason. Other tests do not count: they have other histories."""
        followed = {change.test for change in self.blockers}
        changes = [c for c in judge(self.good, run).changes if c.effect is not Effect.SHOWN]
        ours = [change for change in changes if change.test in followed]
        if blocked := [change for change in ours if change.effect is Effect.BLOCKED]:
            return Standing.BAD, describe(blocked)
        if run.runtime and not self.tests:
            return Standing.GOOD, "it imports"
        if run.problems:
            return Standing.PASSED_OVER, run.problems[0].message.partition("\n")[0]
        if ours or not run.runtime or run.kind != self.good.kind:
            return Standing.PASSED_OVER, describe(ours or changes)
        return Standing.GOOD, f"none of the {len(self.tests)} test(s) blocks"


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
    with exclusive(out):
        return _Bisection(out.absolute(), with_services(args)).run(ends, between)


def _from_index(ends: list[str | Path], pre: bool) -> list[str]:
    releases = releases_between(*ends)
    chosen = to_try(releases, ends, pre)
    if left_out := len(releases) - len(chosen):
        say(f"bisect: {left_out} pre-release(s) are left out; --pre includes them")
    kind = load_run(ends[0]).kind if isinstance(ends[0], Path) else kind_of(ends[0])
    return [SOURCE_PREFIX + version for version in chosen] if kind == SOURCE else chosen


class _Bisection:
    def __init__(self, out: Path, pytest_args: Sequence[str]) -> None:
        self._out, self._pytest_args = out, pytest_args
        self._steps: list[str] = []

    def run(self, ends: list[str | Path], between: list[str]) -> ExitStatus:
        for end in ends:
            if isinstance(end, Path) and end.resolve().parent == self._out.resolve():
                raise InputError(f"the new runs could replace the saved run {end}")
        reserve_files(self._out, [_LISTING])
        only = [*self._pytest_args, f"--gate-only={self._out / _LISTING}"]
        launches = {it: Launch(it, self._folder(n, it), only) for n, it in enumerate(between, 1)}
        good, bad = self._ends(ends)
        if (symptom := _symptom(good, bad)) is None:
            return ExitStatus.INCONCLUSIVE
        write_json(self._out / _LISTING, symptom.tests)
        self._note(ends[1], Standing.BAD, describe(symptom.blockers))
        targets = [str(ends[0]), *launches, str(ends[1])]
        found = narrow(targets, lambda it: self._note(it, *symptom.examine(_tried(launches[it]))))
        return self._conclude(found, good.kind)

    def _ends(self, ends: list[str | Path]) -> list[Run]:
        plans = [
            load_run(end) if isinstance(end, Path) else Launch(end, folder, self._pytest_args)
            for end, folder in zip(ends, (self._out / "good", self._out / "bad"), strict=True)
        ]
        for plan in plans:
            if isinstance(plan, Launch):
                plan.install()
        return [plan if isinstance(plan, Run) else _tried(plan) for plan in plans]

    def _folder(self, number: int, target: str) -> Path:
        return self._out / f"{number}-{re.sub(r'[^A-Za-z0-9.+]+', '-', target)[-60:]}"

    def _note(self, target: str | Path, answer: Standing, reason: str) -> Standing:
        self._steps.append(f"{target}: {answer.value}: {reason}")
        say(f"bisect: {self._steps[-1]}")
        return answer

    def _conclude(self, found: list[str], kind: str) -> ExitStatus:
        last_good, *suspects = found
        label = label_of(kind)
        if len(suspects) == 1:
            say(f"\nFIRST BAD{label}: {suspects[0]}. The last good one is {last_good}.")
        else:
            names = ", ".join(suspects)
            say(f"\nINCONCLUSIVE{label}: the first bad one after {last_good} is among {names}.")
        say("\n".join(f"  {step}" for step in self._steps))
        if any(map(version_of, found)):
            say(_ORDER)
        say(f"Saved in {self._out}")
        return ExitStatus.PASS if len(suspects) == 1 else ExitStatus.INCONCLUSIVE


def _tried(launch: Launch) -> Run:
    say(f"bisect: running {launch.target}")
    return launch.run()


def _symptom(good: Run, bad: Run) -> Symptom | None:
    """Check both ends: what is searched for must pass at one and block at the other."""
    verdict = judge(good, bad)
    if verdict.status is ExitStatus.PASS:
        raise InputError(f"nothing blocks the upgrade from {good.target} to {bad.target}")
    if blockers := [change for change in verdict.changes if change.effect is Effect.BLOCKED]:
        return Symptom(good, blockers)
    reason = f"{describe(verdict.changes)}: {verdict.changes[0].message}"
    say(f"\nINCONCLUSIVE: the two ends cannot be told apart: {reason}")
    return None


def narrow(targets: Sequence[str], ask: Callable[[str], Standing]) -> list[str]:
    """The last good target, those after it that were passed over, and the first bad one.

    The first of `targets` is taken to be good and the last to be bad. None is asked about twice.
    """
    good, bad = 0, len(targets) - 1
    passed_over: set[int] = set()
    while untried := [at for at in range(good + 1, bad) if at not in passed_over]:
        at = untried[len(untried) // 2]
        answer = ask(targets[at])
        if answer is Standing.GOOD:
            good = at
        elif answer is Standing.BAD:
            bad = at
        else:
            passed_over.add(at)
    return list(targets[good : bad + 1])


def releases_between(good: str | Path, bad: str | Path) -> list[Version]:
    """Those on the index, pre-releases included, from `good` towards `bad`."""
    first, last = _version(good), _version(bad)
    try:
        versions = Catalogue(last).versions()
    except InstallError as error:
        raise InputError(f"{error}; list the targets with --between") from error
    between = [version for version in versions if min(first, last) < version < max(first, last)]
    return sorted(between, reverse=last < first)


def to_try(releases: Sequence[Version], ends: Sequence[str | Path], pre: bool) -> list[str]:
    """Pre-releases count when they are asked for, or lead up to an end that is one."""
    series = {version.release for version in map(_version, ends) if version.is_prerelease}
    return [str(it) for it in releases if pre or not it.is_prerelease or it.release in series]


def _version(end: str | Path) -> Version:
    if isinstance(end, Path):
        runtime = load_run(end).runtime
        version = version_of(runtime.version) if runtime and runtime.kind != SIMULATOR else None
    elif end.endswith(".whl"):
        version = parse_wheel_filename(Path(end).name)[1]
    elif end.startswith(f"{SOURCE_PREFIX}/"):
        version = version_in(Path(end.removeprefix(SOURCE_PREFIX)))
    else:
        version = None
    if found := version or version_of(str(end).removeprefix(SOURCE_PREFIX)):
        return found
    raise InputError(f"{end} is not a release, so list the targets to try with --between")


def describe(changes: list[Change]) -> str:
    first, more = changes[0], f", and {len(changes) - 1} more" if changes[1:] else ""
    return f"{first.kind.value} [{first.signature}] in {first.test}{more}"
