"""How long a run will still take, by the pace that its record shows so far."""

from trtllm_gate.records.run import Outcome, Run

_ENOUGH_TESTS = 5


def seconds_left(run: Run) -> float | None:
    """None until a few tests have run.

    Each setup that has not begun costs what the others' starts and builds did on average, and each
    test what the others did apart from those. The tests that a target cannot run end first.
    """
    attempts = run.decisive()
    ran = [
        test for test, at in attempts.items() if at.outcome is Outcome.PASSED or at.outcome.failing
    ]
    if len(ran) < _ENOUGH_TESTS:
        return None
    waiting = [result for test, result in run.tests.items() if test not in attempts]
    begun = {run.tests[test].setup for test in ran}
    not_begun = {result.setup for result in waiting} - begun - {""}
    preparing = sum(span.seconds for span in (*run.starts, *run.builds))
    testing = max(0.0, sum(attempts[test].seconds for test in ran) - preparing)
    work = len(not_begun) * preparing / len(begun) + len(waiting) * testing / len(ran)
    setups = len({result.setup for result in waiting})
    return work / max(1, min(run.workers, setups))


def in_words(seconds: float) -> str:
    if seconds < 55:
        return f"about {max(10, round(seconds, -1)):.0f} s left"
    return f"about {seconds / 60:.0f} min left"
