"""How often each test failed on each side, where a test ran more than once."""

from dataclasses import dataclass

from trtllm_gate.records.run import Run
from trtllm_gate.verdict.attempts import Rate, rate_of


@dataclass(frozen=True)
class Rates:
    test: str
    baseline: Rate
    candidate: Rate

    def __str__(self) -> str:
        return f"failed {self.baseline} in the baseline, {self.candidate} in the candidate"


def find_rates(baseline: Run, candidate: Run) -> dict[str, Rates]:
    """By test. Those whose rate rose most come first."""
    found = [
        Rates(test, rate_of(baseline.tests.get(test)), rate_of(result))
        for test, result in candidate.tests.items()
    ]
    repeated = [it for it in found if it.baseline.runs > 1 or it.candidate.runs > 1]
    repeated.sort(key=lambda it: (_share(it.baseline) - _share(it.candidate), it.test))
    return {rates.test: rates for rates in repeated}


def _share(rate: Rate) -> float:
    return rate.failures / rate.runs if rate.runs else 0
