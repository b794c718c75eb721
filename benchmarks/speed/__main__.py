"""Time each interface of trtllm-gate on a small and a large input, and print a Markdown table.

    python benchmarks/speed [ROW...] [--size small|large] [--trees OLD NEW] [--model FOLDER]

Each figure is the median of `--repeats` new processes, with an empty cache. Rows that need
source trees or a model are left out unless those are given. The goals are for two cores, so on a
larger machine put `taskset -c 0,1` before the command.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import inputs

from trtllm_gate.storage.cache import VARIABLE

ROOT = Path(__file__).resolve().parents[2]
GATE = [sys.executable, "-m", "trtllm_gate"]


@dataclass
class Work:
    """A command, which runs in the scratch folder where its input was written."""

    what: str
    command: list[object]
    status: int = 0
    goal: str = ""
    yardstick: list[str] | None = None  # another program that does a like job


def source_side(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    command = [*GATE, "run", f"source:{args.trees[1]}", "--out", "run"]
    if large:
        return Work("the default tests", command, goal="240 s")
    return Work("the smoke tests", [*command, "--", "-m", "smoke"])


def service(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    count = 100_000 if large else 100
    inputs.write_service(folder, args.model, count)
    command = [*GATE, "run", f"source:{args.trees[1]}", "--out", "run"]
    return Work(f"one side, {count:,} requests", command, goal="60 s")


def first_verdict(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    command = [*GATE, "check", "sim", "sim+medusa-task-broadcast", "--out", "gate", "--"]
    if large:
        return Work("all of Medusa's tests", [*command, "tests/medusa"], 1)
    return Work("the README's command", [*command, "tests/medusa/test_report.py"], 1, "30 s")


def explain(folder: Path, large: bool, args: argparse.Namespace, noisy: bool = False) -> Work:
    megabytes = 1000 if large else 10
    inputs.write_log(folder / "server.log", megabytes, noisy)
    grep = ["grep", "-ciE", "error|exception|fail|fatal|traceback", "server.log"]
    what = f"{megabytes:,} MB, " + ("full of warnings and errors" if noisy else "with one error")
    return Work(what, [*GATE, "explain", "server.log"], 0, "25 times grep" if large else "", grep)


def preflight(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    count = 20_000 if large else 200
    inputs.write_repository(folder / "app", count)
    command = [*GATE, "preflight", *args.trees, "app"]
    return Work(f"{count:,} files", command, 1, "5 s" if large else "")


def compare(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    count = 5000 if large else 500
    inputs.write_run(folder / "old", count, failing=0)
    inputs.write_run(folder / "new", count, failing=0.05)
    command = [*GATE, "check", "old", "new", "--out", "gate"]
    return Work(f"two saved runs of {count:,} tests, 5% failing", command, 1)


def selftests(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    command = [sys.executable, "-m", "pytest", "-q", "-n", "2"]
    if large:
        return Work("all", [*command, ROOT / "selftests"], goal="151 s")
    return Work("those of the verdict", [*command, ROOT / "selftests" / "verdict"])


def startup(folder: Path, large: bool, args: argparse.Namespace) -> Work:
    words = ["check", "--help"] if large else ["--help"]
    return Work(f"`{' '.join(words)}`", [*GATE, *words])


# Each with the options that it needs.
ROWS: dict[str, tuple[Callable[[Path, bool, argparse.Namespace], Work], list[str]]] = {
    "source": (source_side, ["trees"]),
    "service": (service, ["trees", "model"]),
    "first-verdict": (first_verdict, []),
    "explain": (explain, []),
    "explain-noisy": (partial(explain, noisy=True), []),
    "preflight": (preflight, ["trees"]),
    "compare": (compare, []),
    "selftests": (selftests, []),
    "startup": (startup, []),
}


def timed(command: list[object], status: int, folder: Path) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time with the children that were waited for."""
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, VARIABLE: cache}
        if any("source:" in str(word) for word in command):
            env = dict(os.environ)  # installing a release's packages is no part of the figure
        began, used = time.perf_counter(), cpu_of_children()
        words = list(map(str, command))
        done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - began, cpu_of_children() - used
    if done.returncode != status:
        sys.exit(f"{words} exited with {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return seconds


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measured(name: str, large: bool, args: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        work = ROWS[name][0](folder, large, args)

        def medians(command: list, status: int) -> list[float]:
            runs = [timed(command, status, folder) for _ in range(args.repeats)]
            return list(map(median, zip(*runs, strict=True)))

        wall, cpu = medians(work.command, work.status)
        ratio = ""
        if work.yardstick:
            other = medians(work.yardstick, 0)[1]
            ratio = f", {cpu / max(other, 0.001):.0f} times {work.yardstick[0]}'s {other:.2f} s"
    return f"| {name} | {work.what} | {wall:.1f} s | {cpu:.1f} s{ratio} | {work.goal} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--size", choices=["small", "large"], help="default: both")
    parser.add_argument("--trees", nargs=2, type=os.path.abspath, help="of 1.0 and of 1.3")
    parser.add_argument("--model", type=os.path.abspath, help="a chat model's config and tokenizer")
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    possible = [name for name, row in ROWS.items() if all(getattr(args, it) for it in row[1])]
    for name in set(args.rows) - set(possible):
        needs = f"needs --{' and --'.join(ROWS[name][1])}" if name in ROWS else "is not a row"
        parser.error(f"{name} {needs}")
    print("| Row | Input | On the clock | CPU time | Goal |\n|---|---|---|---|---|")
    for name in args.rows or possible:
        for size in [args.size] if args.size else ["small", "large"]:
            print(measured(name, size == "large", args), flush=True)


if __name__ == "__main__":
    main()
