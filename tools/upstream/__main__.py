"""Hold the suite and the simulator to TensorRT-LLM's source."""

import argparse
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tools.upstream import recordings
from tools.upstream.check import Problem, Result, worst
from tools.upstream.recordings import Recording
from tools.upstream.tree import Tree, open_tree
from tools.upstream.uses import Use
from trtllm_gate.simulator.dialects import DIALECTS
from trtllm_gate.util.errors import ExitStatus, InputError

TREES_AT_ONCE = 4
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
    add("--stock", action="store_true", help="run the suite on each dialect's +stock too")
    add("--reuse", action="store_true", help="take passing runs of this very source from the cache")
    add("--stale", action="store_true", help="take the newest runs, of any source (never exits 0)")
    return parser


def main(argv: list[str] | None = None) -> ExitStatus:
    args = parser().parse_args(argv)
    try:
        trees = [open_tree(path) for path in args.trees]
        results = _run(trees, args.cache.resolve(), args)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return ExitStatus.BAD_INPUT
    print(f"\n{CONCLUSIONS[worst(results)]}")
    return worst(results)


def _run(trees: list[Tree], cache: Path, args: argparse.Namespace) -> list[Result]:
    key, results, runs = recordings.source_key(), [], {}
    endings = ["", "+stock"] if args.stock else [""]
    print("The suite on the simulator", flush=True)
    for target in (f"sim:{name}{ending}" for name in DIALECTS for ending in endings):
        runs[target] = _recording(recordings.place_of(cache, target, key), cache, args)
        results += _shown([_suite_result(runs[target], key)])
    results += _tree_results(trees, runs, cache)
    held = {tree.dialect for tree in trees if tree.has_own_dialect}
    if others := [name for name in DIALECTS if name not in held]:
        print(f"\nDialects without a tree, so not held to any source: {', '.join(others)}")
    return results


def _tree_results(trees: list[Tree], runs: dict[str, Recording], cache: Path) -> Iterator[Result]:
    def examined(tree: Tree) -> list[Result]:
        return _examined(tree, runs[f"sim:{tree.dialect}"].uses(), cache / f"{tree.version}.log")

    with ThreadPoolExecutor(TREES_AT_ONCE) as threads:
        for tree, results in zip(trees, threads.map(examined, trees), strict=True):
            whose = "its own dialect" if tree.has_own_dialect else "no dialect of its own, so"
            print(f"\n{tree.version} in {tree.path}: {whose} sim:{tree.dialect}")
            yield from _shown(results)


def _recording(current: Recording, cache: Path, args: argparse.Namespace) -> Recording:
    if (args.reuse or args.stale) and current.exit_status == 0:
        return current
    if args.stale and (newest := recordings.newest(cache, current.target)):
        return newest
    recordings.record(current)
    return current


def _suite_result(run: Recording, key: str) -> Result:
    lines = run.log.read_text(errors="replace").splitlines() or [""]
    failures = [line for line in lines if line.startswith(("FAILED", "ERROR"))]
    said = [f"pytest exited with status {run.exit_status}", *failures] if run.exit_status else []
    problems = [Problem(str(run.log), line) for line in said]
    if run.folder.name != key:
        problems.append(Problem(str(run.folder), "recorded from other source", certain=False))
    return Result(f"{run.target} ({lines[-1].strip('= ')}), uses", len(run.uses()), problems)


def _examined(tree: Tree, uses: list[Use], log: Path) -> list[Result]:
    from tools.upstream.examination import examine  # imports torch

    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        examination = process.submit(examine, tree, uses, log)
        if error := examination.exception():
            with log.open("a") as file:
                traceback.print_exception(error, file=file)
            problem = Problem(str(log), repr(error), certain=False)
            return [Result("the checks broke off; the log says why", 0, [problem])]
        return examination.result()


def _shown(results: list[Result]) -> list[Result]:
    for result in results:
        print(*(f"  {line}" for line in result.lines()), sep="\n", flush=True)
    return results


if __name__ == "__main__":
    sys.exit(main())
