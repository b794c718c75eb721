"""Speed and memory: `--perf`. docs/perf.md is the manual.

To measure, after the suite has run, give every live side to one call so that they take turns:

    from trtllm_gate.perf.sessions import measure

    measure({folder: target, ...}, pytest_args)

That writes `FILES` into each run folder. Whoever makes room for a new run must claim them too, with
or without `--perf`, or old samples would outlive their run. A workload that fails raises nothing.

To compare, which needs neither torch nor pytest:

    was_measured(folder)                    # otherwise the next two raise InputError
    compare(baseline_dir, candidate_dir)    # a Ratio for each metric that both sides have
    notes(baseline_dir, candidate_dir)      # sentences to show: what is absent, and why

A metric is named WORKLOAD.QUANTITY, as in `medusa.latency`; `QUANTITIES` has the second parts.
Block on `ratio.worse_than(threshold)`, with the threshold in PERCENT. No ratios at all is no pass.
"""

from trtllm_gate.perf.harvest import QUANTITIES
from trtllm_gate.perf.ratios import CONFIDENCE, Ratio, compare, notes
from trtllm_gate.perf.samples import FILES, was_measured

__all__ = ["CONFIDENCE", "FILES", "QUANTITIES", "Ratio", "compare", "notes", "was_measured"]
