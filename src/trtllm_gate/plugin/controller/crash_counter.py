"""Giving up on a runtime that keeps dying, since each death costs a new worker and a new start."""

from collections import defaultdict
from collections.abc import Callable

from trtllm_gate.records.run import Attempt, Outcome

_DEATHS = 6
_FUNCTIONS = 3


class CrashCounter:
    """Counts deaths inside tests that no known issue explains.

    They may be those tests' own, so they count only while no test has survived that configuration,
    and only when they span several test functions.
    """

    def __init__(self, give_up: Callable[[str], None]) -> None:
        self._give_up = give_up
        self._died_in: dict[str, list[str]] = defaultdict(list)
        self._survived: set[str] = set()

    def count(self, test: str, attempt: Attempt) -> None:
        name = attempt.configuration
        ran = attempt.outcome is Outcome.PASSED or attempt.outcome.failing
        if not name or not ran or attempt.known_issue or attempt.signature == "not-run":
            return
        if not attempt.outcome.died:
            self._survived.add(name)
        elif name not in self._survived:
            functions = self._died_in[name]
            functions.append(test.partition("[")[0])
            if len(functions) >= _DEATHS and len(set(functions)) >= _FUNCTIONS:
                self._give_up(name)
