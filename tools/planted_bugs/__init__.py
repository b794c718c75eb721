"""Plants one-line bugs in a copy of a release's source, and runs the tests that must catch them.

Each TOML file in this folder holds the bugs of one area. In `file`, under tensorrt_llm/, the text
`old` stands once and becomes `new`. Each of `tests` must then fail, and not as a known issue.
With a `signature`, it must fail in that way.
"""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools.source_runs import run_on_source
from trtllm_gate.records.releases import in_range
from trtllm_gate.records.run import Run
from trtllm_gate.storage.trees import version_in
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.tomlfile import read_toml
from trtllm_gate.verdict.attempts import INCONCLUSIVE_SIGNATURES


@dataclass(frozen=True)
class Bug:
    name: str
    versions: str
    file: str  # under tensorrt_llm/
    old: str
    new: str
    tests: list[str]
    signature: str = ""  # if given, a failure of any other kind does not count


BUGS = {
    name: Bug(name, **table)
    for path in sorted(Path(__file__).parent.glob("*.toml"))
    for name, table in read_toml(path).items()
}


def try_bugs(tree: Path, bugs: list[Bug], jobs: int = 1) -> list[str]:
    """Prints what caught each bug that fits the tree, and gives what is wrong."""
    version = str(version_in(tree))
    bugs = [bug for bug in bugs if in_range(version, bug.versions)]
    if not bugs:
        return [f"no chosen bug is for {version}"]
    shares = [bugs[first::jobs] for first in range(min(jobs, len(bugs)))]
    with ThreadPoolExecutor(jobs) as pool:
        found = pool.map(lambda share: list(_try_in_turn(tree, version, share)), shares)
        return [problem for problems in found for problem in problems]


def _try_in_turn(tree: Path, version: str, bugs: list[Bug]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        copy, runs = Path(scratch, "tree"), Path(scratch, "runs")
        _copy_python(tree, copy)
        selection = list(dict.fromkeys(test for bug in bugs for test in bug.tests))
        if status := run_on_source(copy, runs, selection)[0]:
            yield f"{version}: pytest exits with {status} with no bug planted"
        for bug in bugs:
            with planted(bug, copy):
                caught = catchers(run_on_source(copy, runs, bug.tests)[1])
            if bug.signature:
                caught = {test: kind for test, kind in caught.items() if kind == bug.signature}
            lines = [f"{test} [{caught.get(test, 'MISSED IT')}]" for test in bug.tests]
            print("\n  ".join([f"{bug.name} (in {version})", *lines]) + "\n", end="", flush=True)
            for test in bug.tests:
                if test not in caught:
                    yield f"{test} missed {bug.name} in {version}"


@contextmanager
def planted(bug: Bug, tree: Path) -> Iterator[None]:
    path = tree / "tensorrt_llm" / bug.file
    source = path.read_text()
    if (count := source.count(bug.old)) != 1:
        raise InputError(f"{bug.name}: {bug.file} has {bug.old!r} {count} times, not once")
    path.write_text(source.replace(bug.old, bug.new))
    try:
        yield
    finally:
        path.write_text(source)


def catchers(run: Run) -> dict[str, str]:
    """Their signatures. A known issue catches nothing, and nor does a failure of a stand-in."""
    return {
        test: attempt.signature
        for test, attempt in run.decisive().items()
        if attempt.outcome.failing and not attempt.known_issue
        if attempt.signature not in INCONCLUSIVE_SIGNATURES
    }


def _copy_python(tree: Path, copy: Path) -> None:
    for package in ("tensorrt_llm", "triton_kernels"):
        for path in (tree / package).rglob("*.py"):
            target = copy / path.relative_to(tree)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    for name in ("cpp", "requirements.txt"):
        (copy / name).symlink_to(tree / name)
