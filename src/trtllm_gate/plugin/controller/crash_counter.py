"""Giving up on a runtime that keeps dying, since each death costs a new worker and a new start."""

from collections import defaultdict
from collections.abc import Callable

from trtllm_gate.records.run import Attempt, Outcome

_DEATHS_IN_START = 3
_DEATHS_IN_TESTS = 6
_FUNCTIONS = 3


class CrashCounter:
    """Counts consecutive deaths that no known issue explains.

    Deaths inside tests may be those tests' own, so they count only while no test has survived
    that configuration, and only when they span several test functions.
    """

    def __init__(self, give_up: Callable[[str], None]) -> None:
        self._give_up = give_up
        self._in_start: dict[str, int] = defaultdict(int)
        self._in_tests: dict[str, list[str]] = defaultdict(list)
        self._survived: set[str] = set()

    def count(self, test: str, attempt: Attempt, starting: bool) -> None:
        name = attempt.configuration
        ran = attempt.outcome is Outcome.PASSED or attempt.outcome.failing
        if not name or not ran or attempt.known_issue or attempt.signature == "not-run":
            return
        self._in_start[name] = self._in_start[name] + 1 if starting else 0
        if attempt.outcome.died:
            self._in_tests[name].append(test.partition("[")[0])
        else:
            self._survived.add(name)
        if self._is_hopeless(name):
            self._give_up(name)

    def _is_hopeless(self, name: str) -> bool:
        functions = [] if name in self._survived else self._in_tests[name]
        widespread = len(functions) >= _DEATHS_IN_TESTS and len(set(functions)) >= _FUNCTIONS
        return widespread or self._in_start[name] >= _DEATHS_IN_START
