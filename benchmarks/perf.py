"""Show that `--perf` passes the same target, and blocks one that is 30% slower, at 10%.

    python benchmarks/perf.py [--sessions N] [--workloads NAME...] [--out DIR]

Three simulators take turns, on the GPU if there is one. Exits 0 if both claims hold.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from trtllm_gate.records.perf import load_samples
from trtllm_gate.runner.measure import measure
from trtllm_gate.targets import parse_runtime
from trtllm_gate.verdict.ratios import Ratio, compare, notes

THRESHOLD = 10
SIDES = {"baseline": "sim", "same": "sim", "slow": "sim+slow-steps"}


def blocks(out: Path, side: str) -> bool:
    ratios = compare(out / "baseline", out / side)
    print(f"\n{SIDES[side]} against sim, at a threshold of {THRESHOLD}%")
    for each in ratios:
        print(row(each))
    print(*notes(out / "baseline", out / side), sep="\n")
    if not ratios:
        sys.exit("nothing was measured")
    return any(each.worse_than(THRESHOLD) for each in ratios)


def row(ratio: Ratio) -> str:
    level = f"{min(ratio.baseline):.2f} to {max(ratio.baseline):.2f} {ratio.unit}"
    word = "BLOCKS" if ratio.worse_than(THRESHOLD) else "" if ratio.within(THRESHOLD) else "unsure"
    interval = f"x{ratio.ratio:.3f} [{ratio.low:.3f}, {ratio.high:.3f}]"
    return f"  {ratio.metric:20} {level:>30}  {interval} {word}"


def demonstrate(out: Path, sessions: int, workloads: list[str]) -> bool:
    start = time.monotonic()
    targets = {out / side: parse_runtime(target) for side, target in SIDES.items()}
    measure(targets, fewest=sessions, most=sessions, workloads=workloads)
    same, slow = blocks(out, "same"), blocks(out, "slow")
    device, seconds = load_samples(out / "baseline").gpu, time.monotonic() - start
    print(f"\nSIMULATED on {device}: {sessions} sessions a side in {seconds:.0f} s")
    print(f"the same target {'BLOCKS, WRONGLY' if same else 'passes'}")
    print(f"the slow target {'blocks' if slow else 'PASSES: the machine is too noisy to tell'}")
    return slow and not same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sessions", type=int, default=4, choices=range(3, 31), metavar="N")
    parser.add_argument("--workloads", nargs="+", default=["medusa"], metavar="NAME")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the samples here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if demonstrate(args.out or Path(scratch), args.sessions, args.workloads) else 1


if __name__ == "__main__":
    sys.exit(main())
