"""The tests of switches, whose cases each release makes from its own arguments."""

from dataclasses import replace

from trtllm_gate.records.run import SWITCH_CASE, Attempt, Outcome, Result, Run


def with_the_same_switches(baseline: Run, candidate: Run) -> tuple[Run, Run]:
    """Each run, with a result for the switches that only the other release has.

    A new switch is a feature that the baseline lacks. One that is gone is only shown, since it
    matters to those who set it, and their service or `preflight` then names it.
    """
    new = Attempt(Outcome.UNSUPPORTED, message="this release has no such switch")
    gone = Attempt(Outcome.NOT_APPLICABLE, message="this release no longer has the switch")
    return _filled(baseline, candidate, new), _filled(candidate, baseline, gone)


def _filled(run: Run, other: Run, attempt: Attempt) -> Run:
    deselected = set(run.left_out)
    absent = {
        test: Result(result.area, [attempt] * run.repeats, result.needs)
        for test, result in other.tests.items()
        if f"[{SWITCH_CASE}" in test and test not in run.tests
        if deselected.isdisjoint([test, test.partition("::")[0]])
    }
    return replace(run, tests=run.tests | absent) if absent and not run.extended_off else run
