"""The benchmark's command."""

import argparse
import difflib
import json
import os
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks import reach
from benchmarks.reach.lines import FOLDER_VARIABLE, PACKAGES, Line, copy_of, mark
from benchmarks.reach.mutants import mutate
from tools.source_runs import run_on_source
from trtllm_gate.records.run import Attempt, load_run

START_SECONDS = 5  # about what a further runtime costs a run on the stand-ins
DEADLINES = ["--test-timeout=30", "--startup-timeout=60"]


class Mutant(NamedTuple):
    line: Line
    source: str
    tests: list[str]


def main() -> None:
    parser = argparse.ArgumentParser(description=reach.__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--mutants", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=30, help="of tests, for each mutant")
    parser.add_argument("-n", type=int, default=2, help="workers, and mutants at a time")
    parser.add_argument("pytest_args", nargs="*", default=["--extended"])
    args = parser.parse_intermixed_args()
    tree, out = args.tree.resolve(), args.out.resolve()
    if not (out / "lines.json").exists():
        record(tree, out, [f"-n{args.n}", *args.pytest_args])
    lines = [Line(*each) for each in json.loads((out / "lines.json").read_bytes())]
    attempts = load_run(out / "run").decisive()
    tests_by_line = read_journals(out, lines, attempts)
    print_reach(lines, set(tests_by_line))
    mutants = draw(tree, tests_by_line, attempts, Random(args.seed), args.seconds)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.n) as pool:
        chosen_mutants = islice(mutants, args.mutants)
        caught = list(pool.map(partial(is_caught, tree, Path(scratch)), chosen_mutants))
    print(f"\nCaught {sum(caught)} of {len(caught)} mutants, with the seed {args.seed}")


def record(tree: Path, out: Path, arguments: list[str]) -> None:
    lines = mark(copy_of(tree, out / "tree"), out)
    os.environ[FOLDER_VARIABLE] = str(out)
    if status := run_on_source(out / "tree", out, ["-p", "benchmarks.reach.lines", *arguments])[0]:
        print(f"pytest exited with {status}; see {out}/pytest.log", file=sys.stderr)
    (out / "lines.json").write_text(json.dumps(lines))


def read_journals(
    out: Path, lines: list[Line], attempts: dict[str, Attempt]
) -> dict[Line, set[str]]:
    """The tests that ran each line. What a start runs counts for all tests of that runtime."""
    sharing, tests_by_line = defaultdict(set), defaultdict(set)
    for test, attempt in attempts.items():
        sharing[attempt.configuration].add(test)
    for journal in out.glob("*.jsonl"):
        for test, phase, places in map(json.loads, journal.read_text().splitlines()):
            tests = sharing[attempts[test].configuration] if phase == "setup" else {test}
            for place in places:
                tests_by_line[lines[place]] |= tests
    return tests_by_line


def print_reach(lines: list[Line], reached: set[Line]) -> None:
    for package in (*PACKAGES, ""):
        inside = [line for line in lines if line.file.startswith(package)]
        count = sum(line in reached for line in inside)
        print(f"{package or 'all':20} {count:6} of {len(inside):6} {count / len(inside):6.1%}")
    print("\nThe functions with the most lines that no test ran:")
    missed = Counter((line.file, line.function) for line in lines if line not in reached)
    for (file, function), count in missed.most_common(150):
        print(f"{count:5} {file} {function}")


def draw(
    tree: Path,
    tests_by_line: dict[Line, set[str]],
    attempts: dict[str, Attempt],
    random: Random,
    seconds: float,
) -> Iterator[Mutant]:
    for line in random.sample(sorted(tests_by_line), len(tests_by_line)):
        source = (tree / "tensorrt_llm" / line.file).read_text()
        if changed := mutate(source, line.number, random):
            yield Mutant(line, changed, chosen(tests_by_line[line], attempts, seconds))


def chosen(tests: set[str], attempts: dict[str, Attempt], seconds: float) -> list[str]:
    """As many test functions as fit into the time, from the runtimes with the most tests."""
    usable = [test for test in sorted(tests) if attempts[test].outcome.value == "passed"]
    sizes = Counter(attempts[test].configuration for test in usable)
    turns: Counter[str] = Counter()
    ranks = {}
    for test in sorted(usable or tests, key=lambda test: -sizes[attempts[test].configuration]):
        turns[function := test.partition("[")[0]] += 1
        ranks[test] = turns[function], attempts[test].seconds
    taken, started = [], set()
    for test in sorted(ranks, key=ranks.__getitem__):
        runtime = attempts[test].configuration
        cost = attempts[test].seconds + START_SECONDS * (runtime not in started)
        if cost <= seconds or not taken:
            taken.append(test)
            started.add(runtime)
            seconds -= cost
    return taken


def is_caught(tree: Path, scratch: Path, mutant: Mutant) -> bool:
    """It is, if the run no longer exits with 0."""
    folder = scratch / str(threading.get_ident())  # a copy that stays in its place is compiled once
    if not folder.exists():
        copy_of(tree, folder / "tree")
    path = folder / "tree" / "tensorrt_llm" / mutant.line.file
    original = path.read_text()
    rows = difflib.unified_diff(original.split("\n"), mutant.source.split("\n"), n=0)
    path.write_text(mutant.source)
    arguments = ["-x", "--extended", *DEADLINES, *mutant.tests]
    status, run = run_on_source(folder / "tree", Path(tempfile.mkdtemp(dir=folder)), arguments)
    path.write_text(original)
    failed = [at for at in run.decisive().values() if at.outcome.failing and not at.known_issue]
    result = f"caught [{failed[0].signature if failed else status}]" if status else "SURVIVED"
    change = "\n".join(f"    {row[0]} {row[1:].strip()}" for row in list(rows)[3:])
    place = f"{mutant.line.file}:{mutant.line.number}, {len(mutant.tests)} tests"
    print(f"{result} {place}\n{change}\n", end="", flush=True)
    return status != 0


if __name__ == "__main__":
    main()
