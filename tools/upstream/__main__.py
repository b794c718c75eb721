"""Hold the suite and the simulator to TensorRT-LLM's source.

The suite runs on each tree's own Python. That leaves out the C++ Executor, so the names and calls
that the suite makes on the simulator are also held to the tree's bindings, as their C++ declares
them, and so is all that the simulator offers.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.source_runs import run_on_source
from tools.upstream import recordings
from tools.upstream.check import Problem, Result, worst
from tools.upstream.dialect import check_dialect
from tools.upstream.names import check_names
from tools.upstream.recordings import Recording
from tools.upstream.source import Source
from tools.upstream.surface import surface_of
from tools.upstream.tree import Tree, open_tree
from tools.upstream.uses import Use, reachable
from trtllm_gate.preflight import load_api
from trtllm_gate.records.summary import outcome_counts
from trtllm_gate.targets import usable_cores
from trtllm_gate.util.errors import ExitStatus, InputError

CONCLUSIONS = {
    ExitStatus.PASS: "Everything holds. None of it ran on a real TensorRT-LLM.",
    ExitStatus.BLOCKED: "Something is wrong: see the lines under WRONG.",
    ExitStatus.INCONCLUSIVE: "Nothing is wrong, but not all is known: see the lines under UNKNOWN.",
}


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tools.upstream", description=__doc__)
    add = parser.add_argument
    add("trees", metavar="TREE", nargs="+", type=Path, help="a TensorRT-LLM source tree")
    default = recordings.ROOT / ".tox" / "upstream-cache"
    add("--cache", metavar="DIR", type=Path, default=default, help="for recordings and logs")
    add("--reuse", action="store_true", help="take passing simulated runs of this very suite")
    return parser


def main(argv: list[str] | None = None) -> ExitStatus:
    args, results = parser().parse_args(argv), []
    try:
        for result in _results(list(map(open_tree, args.trees)), args.cache.resolve(), args.reuse):
            print(*result.lines(), sep="\n", flush=True)
            results.append(result)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return ExitStatus.BAD_INPUT
    print(f"\n{CONCLUSIONS[worst(results)]}")
    return worst(results)


def _results(trees: list[Tree], cache: Path, reuse: bool) -> Iterator[Result]:
    key, runs = recordings.source_key(), {}
    for dialect in dict.fromkeys(tree.dialect for tree in trees):
        run = runs[dialect] = recordings.place_of(cache, f"sim:{dialect}", key)
        if not (reuse and run.exit_status == 0):
            recordings.record(run)
        yield _simulated(run)
    for tree in trees:
        print(f"\n{tree.version} in {tree.path}, beside sim:{tree.dialect}", flush=True)
        yield from _examine(tree, runs[tree.dialect].uses(), cache / tree.version)


def _simulated(run: Recording) -> Result:
    problems = _failures(run.log, run.exit_status)
    return Result(f"the suite on {run.target}, uses", len(run.uses()), problems)


def _examine(tree: Tree, uses: list[Use], folder: Path) -> Iterator[Result]:
    status, run = run_on_source(tree.path, folder, [f"-n{min(4, usable_cores())}"])
    problems = _failures(folder / "pytest.log", status)
    yield Result(f"the suite on its Python ({outcome_counts(run)})", len(run.tests), problems)
    source = Source(load_api(tree.path))
    if run.runtime:
        yield check_names(source, reachable(uses, run.runtime.capabilities), tree.has_own_dialect)
    if tree.has_own_dialect:
        yield check_dialect(source, surface_of(tree.dialect), uses)


def _failures(log: Path, status: int | None) -> list[Problem]:
    if status == 0:
        return []
    lines = log.read_text(errors="replace").splitlines()
    failed = [line for line in lines if line.startswith(("FAILED", "ERROR"))]
    return [Problem(str(log), line) for line in [f"pytest exited with status {status}", *failed]]


if __name__ == "__main__":
    sys.exit(main())
