"""Comparing the samples of two run folders."""

from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.records.perf import Samples, Series, load_samples
from trtllm_gate.util.statistics import ratio_interval

CONFIDENCE = 0.95  # that all the intervals of one comparison hold at once
FEWEST_SESSIONS = 3


@dataclass(frozen=True)
class Ratio:
    metric: str
    unit: str
    higher_is_better: bool
    baseline: list[float]  # one sample for each session
    candidate: list[float]
    ratio: float  # candidate over baseline
    low: float
    high: float

    def worse_than(self, threshold: float) -> bool:
        """Whether the whole interval is more than `threshold` percent worse than the baseline."""
        if self.higher_is_better:
            return self.high < 1 - threshold / 100
        return self.low > 1 + threshold / 100

    def within(self, threshold: float) -> bool:
        """Whether none of it is. If neither holds, the measurement was too noisy to tell."""
        if self.higher_is_better:
            return self.low >= 1 - threshold / 100
        return self.high <= 1 + threshold / 100


def compare(baseline_dir: Path, candidate_dir: Path) -> list[Ratio]:
    """A ratio for each metric that both sides have. There are none if more than the release
    differs."""
    baseline, candidate = load_samples(baseline_dir), load_samples(candidate_dir)
    if _difference(baseline, candidate):
        return []
    metrics = [name for name in candidate.metrics if _has(baseline, name) and _has(candidate, name)]
    risk = (1 - CONFIDENCE) / max(1, len(metrics))
    return [_ratio(m, baseline.metrics[m], candidate.metrics[m], risk) for m in metrics]


def notes(baseline_dir: Path, candidate_dir: Path) -> list[str]:
    """Sentences on what `compare` leaves out, and why."""
    baseline, candidate = load_samples(baseline_dir), load_samples(candidate_dir)
    if difference := _difference(baseline, candidate):
        return [f"Speed and memory were not compared: {difference}."]
    found = _absences(baseline, candidate)
    if baseline.occasion != candidate.occasion:
        found.append(
            "The sides were measured at different times, so the intervals leave out any change "
            "in the machine between them."
        )
    return found


def _ratio(metric: str, old: Series, new: Series, risk: float) -> Ratio:
    interval = ratio_interval(old.best, new.best, risk)
    return Ratio(metric, new.unit, new.higher_is_better, old.best, new.best, *interval)


def _has(samples: Samples, metric: str) -> bool:
    return metric in samples.metrics and len(samples.metrics[metric].sessions) >= FEWEST_SESSIONS


def _difference(old: Samples, new: Samples) -> str:
    if not old.metrics or not new.metrics:
        return ""
    weights = any(old.models.get(name, digest) != digest for name, digest in new.models.items())
    differences = {
        "one side is simulated": old.simulated != new.simulated,
        f"the GPUs differ ({old.gpu} and {new.gpu})": old.gpu != new.gpu,
        "the suites differ": old.suite != new.suite,
        "the models' weights differ": weights,
    }
    return next((text for text, differs in differences.items() if differs), "")


def _absences(old: Samples, new: Samples) -> list[str]:
    """One sentence for each reason."""
    gaps = {"the baseline": _gaps(old, new), "the candidate": _gaps(new, old)}
    names: dict[tuple[str, str], dict[str, None]] = {}
    for side, reasons in gaps.items():
        for name, reason in reasons.items():
            both = all(each.get(name) == reason for each in gaps.values())
            names.setdefault(("either side" if both else side, reason), {})[name] = None
    return [
        f"Not measured on {side}: {', '.join(each)} ({reason})."
        for (side, reason), each in names.items()
    ]


def _gaps(samples: Samples, other: Samples) -> dict[str, str]:
    gaps = dict(samples.absent)
    for name in samples.metrics | other.metrics:
        if not _has(samples, name) and not samples.lacks(name):
            too_few = f"fewer than {FEWEST_SESSIONS} sessions"
            gaps[name] = too_few if name in samples.metrics else "it was not run"
    return gaps
