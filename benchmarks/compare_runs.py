"""Time `trtllm-gate check` on two saved runs of 5,000 tests, from start-up to the last report.

python benchmarks/compare_runs.py
"""

import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trtllm_gate.records.run import Attempt, Outcome, Result, Run, Runtime, save_run

TESTS = 5000
REPEATS = 5
AREAS = ("whisper", "medusa", "sampling", "kv_cache", "executor")
ERROR = "[TensorRT-LLM][ERROR] Broadcast has incompatible dimensions: 2 != 128 && 2 != 1"
LOG = "[TensorRT-LLM][INFO] Allocated 64 blocks for the paged KV cache.\n" * 100 + ERROR
# The share of tests that fail, and of the others' outputs that drift.
CASES = {"nothing changed": (0, 0), "5% fail, 5% drift": (0.05, 0.05), "all fail": (1, 0)}


def attempt(number: int, folder: Path, failing: float, drifting: float) -> Attempt:
    draw = random.Random(number)
    tokens = [draw.randrange(1000) for _ in range(20)]
    if draw.random() < failing:
        (folder / f"{number}.log").write_text(LOG)
        return Attempt(Outcome.FAILED, "broadcast", ERROR, log=f"{number}.log")
    tokens[9] += draw.random() < drifting
    return Attempt(Outcome.PASSED, outputs={"greedy-0": {"tokens": tokens, "margins": [0.0] * 20}})


def save(folder: Path, failing: float, drifting: float) -> None:
    folder.mkdir()
    tests = {}
    for number in range(TESTS):
        area = AREAS[number // 4 % len(AREAS)]
        name = f"test_{number // 200}.py::test_{number // 4}[setup-batch{2 ** (number % 4)}]"
        tests[f"tests/{area}/{name}"] = Result(area, [attempt(number, folder, failing, drifting)])
    runtime = Runtime("1.0.0", True, "build", "cpu", frozenset())
    save_run(Run("sim", "suite", True, runtime, tests), folder)


def timed(folder: Path, status: int) -> tuple[float, float]:
    """Wall and processor seconds."""
    command = [sys.executable, "-m", "trtllm_gate", "check", "old", "new", "--out", "out"]
    began, used = time.perf_counter(), processor_seconds()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != status or done.stderr:
        sys.exit(f"check exited with {done.returncode}: {done.stderr}")
    return time.perf_counter() - began, processor_seconds() - used


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    for case, (failing, drifting) in CASES.items():
        with tempfile.TemporaryDirectory() as name:
            save(Path(name, "old"), 0, 0)
            save(Path(name, "new"), failing, drifting)
            runs = [timed(Path(name), status=int(failing > 0)) for _ in range(REPEATS)]
        wall, processor = map(statistics.median, zip(*runs, strict=True))
        print(f"{case}: {wall:.2f} s wall, {processor:.2f} s of processor (median of {REPEATS})")


if __name__ == "__main__":
    main()
