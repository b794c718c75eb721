"""Whether runs can be trusted: each tested its own target, whole, and only the release differs."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from trtllm_gate.records.run import (
    INSTALLED,
    OWN_TESTS,
    REAL,
    SIMULATOR,
    SOURCE_PREFIX,
    Problem,
    Result,
    Run,
    Runtime,
    kind_of,
)
from trtllm_gate.verdict.attempts import ever_passed, is_not_testable, is_unsupported, ran
from trtllm_gate.verdict.changes import SERVICES, WHOLE_RUN, Change, unknown

WRONG_TARGET = "wrong-target"
DIFFERENT_OWN_TESTS = "different-own-tests"

# Every release can pass something in these. The other areas test features that some never had.
_IN_EVERY_RELEASE = ("whisper", "medusa", "sampling", "kv_cache", "executor", "own")
# A test that names no capability was stopped by one of the service's settings, or by the machine.
_RUN_SERVICES = ("", "executor", "serve")


def problems_of(run: Run) -> list[Problem]:
    """Older runs took it for a problem if a release's features did not fit its version number."""
    return [problem for problem in run.problems if problem.kind != "probe-mismatch"]


def run_problems(run: Run, side: str) -> Iterator[Change]:
    for problem in problems_of(run):
        signature = problem.signature or problem.kind
        yield unknown(WHOLE_RUN, signature, f"in the {side}: {problem.message}")
    if not run.complete:
        yield unknown(WHOLE_RUN, "incomplete", f"the {side} did not run to its end")
    elif not problems_of(run) and not (run.runtime and run.tests):
        yield unknown(WHOLE_RUN, "nothing-tested", f"the {side} selected no test")


def wrong_target(run: Run, side: str) -> Iterator[Change]:
    if run.runtime and (instead := _imported_instead(run.target, run.runtime)):
        message = f"the {side} imported {instead}, which is not its target {run.target}"
        yield unknown(WHOLE_RUN, WRONG_TARGET, message)


def _imported_instead(target: str, runtime: Runtime) -> str:
    """`installed` means whatever is imported, and the plugin checks a simulator's identity."""
    if target == INSTALLED or kind_of(target) == SIMULATOR:
        return ""
    where = f" from {runtime.package_dir}" if runtime.package_dir else ""
    if kind_of(target) != runtime.kind:
        return f"a runtime of the kind '{runtime.kind}'{where}"
    named = _version(target.removeprefix(SOURCE_PREFIX))
    if named and named != _version(runtime.version):
        return f"version {runtime.version}{where}"
    return f"a package on PYTHONPATH{where}" if runtime.from_pythonpath else ""


def _version(text: str) -> Version | None:
    """Of a version or a wheel, without a local part such as +cu130."""
    try:
        if text.endswith(".whl"):
            return Version(parse_wheel_filename(PurePath(text).name)[1].public)
        return Version(Version(text).public)
    except ValueError:
        return None


def mismatches(baseline: Run, candidate: Run) -> Iterator[Change]:
    """Reasons why a difference between these runs need not be the release's doing."""
    yield from wrong_target(baseline, "baseline")
    yield from wrong_target(candidate, "candidate")
    if _tested_one_package_twice(baseline, candidate):
        message = f"{baseline.target} and {candidate.target} imported the very same package"
        yield unknown(WHOLE_RUN, WRONG_TARGET, message)
    for signature, what, old, new in _must_be_equal(baseline, candidate):
        if old != new:
            yield unknown(WHOLE_RUN, signature, f"the {what} differ: {old} and {new}")
    changed = _changed_inputs(baseline.inputs, candidate.inputs)
    own = [name for name in changed if name.startswith(OWN_TESTS)]
    others = [name for name in changed if not name.startswith(OWN_TESTS)]
    for signature, names in ((DIFFERENT_OWN_TESTS, own), ("different-inputs", others)):
        if names:
            message = f"your own files differ between the runs: {', '.join(names)}"
            yield unknown(WHOLE_RUN, signature, message)


def _changed_inputs(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """A module of the user's is listed only if it was imported, which depends on the release."""
    edited = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    on_one_side = old.keys() ^ new.keys()
    modules = {n for n in on_one_side if n.startswith(OWN_TESTS) and not n.endswith("/conftest.py")}
    return sorted(edited | (on_one_side - modules))


def _tested_one_package_twice(baseline: Run, candidate: Run) -> bool:
    old = baseline.runtime
    if old is None or old.kind != REAL or not old.package_dir:
        return False
    # A version or a wheel is checked by its number, and `installed` may well be either side.
    targets = {baseline.target, candidate.target}
    environments = [it for it in targets if it != INSTALLED and not _version(it)]
    return len(environments) == 2 and old == candidate.runtime


def _must_be_equal(baseline: Run, candidate: Run) -> Iterator[tuple[str, str, str, str]]:
    if (old := baseline.runtime) and (new := candidate.runtime):
        yield "different-gpus", "GPU models", old.gpu, new.gpu
        stand_ins = (runtime.versions.get("stand-ins", "") for runtime in (old, new))
        yield "different-suites", "stand-ins", next(stand_ins), next(stand_ins)
    yield "different-suites", "suites", baseline.suite, candidate.suite
    for name, digest in baseline.models.items():
        what = f"contents of {name}" if name.startswith("audio/") else f"weights of {name}"
        yield "different-weights", what, digest, candidate.models.get(name, digest)


def areas_without_a_pass(baseline: Run, candidate: Run) -> Iterator[Change]:
    """Tests that fail on both sides, or that neither side supports, show nothing by agreeing."""
    results = [*baseline.tests.values(), *candidate.tests.values()]
    passing = {result.area for result in results if ever_passed(result)}
    for area in sorted({result.area for result in results} - passing):
        here = [result for result in results if result.area == area]
        none_could_run = all(is_not_testable(it) or is_unsupported(it) for it in here)
        expected = area not in _IN_EVERY_RELEASE or any(map(is_not_testable, here))
        if not (none_could_run and expected):
            message = "neither side passed a test in this area"
            yield unknown(f"tests/{area}", "nothing-passed", message)


def untested_services(candidate: Run, names: Iterable[str]) -> Iterator[Change]:
    """A service is proven only if the part of the release that runs it could be tested."""
    by_service: dict[str, list[Result]] = {name: [] for name in names}
    for result in candidate.tests.values():
        if result.service:
            by_service.setdefault(result.service, []).append(result)
    for name, results in sorted(by_service.items()):
        untestable = (it.attempts[0] for it in results if is_not_testable(it))
        needed = [at for at in untestable if at.capability in _RUN_SERVICES and not at.names_a_gap]
        if needed:
            why = f"cannot be tested here: {min(attempt.message for attempt in needed)}"
        elif not any(map(ever_passed, results)):
            why = "passed no test on the candidate" if results else "was not tested"
        else:
            continue
        yield unknown(f"{SERVICES}{name}", "service-not-tested", f"the service {name} {why}")


def tested_something(run: Run) -> bool:
    return any(map(ran, run.tests.values()))
