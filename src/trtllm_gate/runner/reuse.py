"""Finished runs in the cache, so that `check` never runs the same baseline twice.

Two steps tell whether one can stand for a new run. Its key covers what is known beforehand: the
release's files and packages, the suite, the known issues, the arguments and the files that they
name. The rest only a run can tell, so it is compared with the candidate's record: the GPU, the
driver, the digests of the user's tests and the models' weights.
"""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from trtllm_gate.records.run import SOURCE, SOURCE_PREFIX, Run, kind_of, load_run
from trtllm_gate.records.signatures import CANNOT_START, NOT_STARTED
from trtllm_gate.runner.pytest_process import PytestProcess, cache_of
from trtllm_gate.storage.cache import checksum, lease
from trtllm_gate.storage.folders import copy_reserved, reserve_files
from trtllm_gate.storage.prune import RUNS, new_run_folder
from trtllm_gate.storage.suite import KNOWN_ISSUES, suite_id, suite_root
from trtllm_gate.storage.trees import source_tree
from trtllm_gate.util.digest import short_digest
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.pytest_options import OWN_OPTIONS, options_among
from trtllm_gate.util.walk import files_in
from trtllm_gate.verdict.attempts import doubts

_KEY_FILE = "reuse-key"
_RUN = "run"
_LARGEST_READ = 16 << 20
# The variables that can change what a release does. They are told by how their names begin.
_VARIABLES = (
    *("TLLM_", "TRTLLM_", "TRT_", "CUDA_", "NCCL_", "FLASHINFER_", "TORCH", "PYTORCH_", "OMPI_"),
    *("PYTHONPATH", "LD_", "PYTEST_ADDOPTS", "PYTEST_TIMEOUT"),
)
_NOT_THOSE = ("CUDA_VISIBLE_DEVICES", "TRTLLM_GATE_")
_WHERE_IT_LOOKS = """
import importlib.util, json, sys
sys.path = [entry for entry in sys.path if entry]
spec = importlib.util.find_spec("tensorrt_llm")
print(json.dumps([sys.path, list(spec.submodule_search_locations or []) if spec else []]))
"""


class SavedRuns:
    """The finished runs of one target with these arguments, as their files are now."""

    def __init__(self, session: PytestProcess, arguments: Sequence[str]) -> None:
        self._cache = cache_of(arguments)
        self._key = ""
        # A file that cannot be read gives no key. The run itself will say what is wrong with it.
        with suppress(OSError, InputError, ValueError, subprocess.SubprocessError):
            facts = json.dumps(list(_facts(session, arguments, self._cache)))
            self._key = short_digest(facts)
        files = sorted((self._cache / RUNS).glob(f"*/{_KEY_FILE}"), reverse=True)
        self.folders = [file.with_name(_RUN) for file in files if self._is_ours(file)]
        """The newest first."""

    def _is_ours(self, key_file: Path) -> bool:
        with suppress(OSError):
            return bool(self._key) and key_file.read_text() == self._key
        return False

    def like(self, other: Run) -> Path | None:
        """One that was made on the same GPU model and driver as `other`, from the same inputs."""
        for folder in self.folders:
            with suppress(InputError, OSError):
                lease(folder.parent)
                if _same_conditions(load_run(folder), other):
                    return folder
        return None

    def add(self, run: Run, folder: Path) -> None:
        if self._key and _is_usable(run):
            with suppress(InputError, OSError):  # a copy is never worth a finished run
                reserve_files(entry := new_run_folder(self._cache), [_KEY_FILE])
                copy_reserved(folder, entry / _RUN)
                (entry / _KEY_FILE).write_text(self._key)


def _is_usable(run: Run) -> bool:
    if not (run.complete and run.tests) or run.problems or run.repeats > 1:
        return False
    signatures = {at.signature for result in run.tests.values() for at in result.attempts}
    is_doubtful = any(doubts(test, result) for test, result in run.tests.items())
    return not is_doubtful and signatures.isdisjoint((CANNOT_START, NOT_STARTED))


def _same_conditions(saved: Run, other: Run) -> bool:
    if not (saved.runtime and other.runtime):
        return False
    old, new = (
        (run.suite, run.inputs, run.selection, runtime.gpu, runtime.versions.get("driver"))
        for run, runtime in ((saved, saved.runtime), (other, other.runtime))
    )
    weights = saved.models.keys() & other.models.keys()
    return old == new and all(saved.models[name] == other.models[name] for name in weights)


def _facts(session: PytestProcess, arguments: Sequence[str], cache: Path) -> Iterator[object]:
    root, environment = suite_root(), session.environment
    yield session.target, list(arguments), str(Path.cwd()), suite_id(root)
    yield list(_contents(root / KNOWN_ISSUES))
    for option in options_among(arguments, OWN_OPTIONS):
        yield list(_contents(Path(option.partition("=")[2]).expanduser()))
    variables = os.environ | environment.variables
    chosen = (name for name in variables if name.startswith(_VARIABLES))
    yield {name: variables[name] for name in sorted(chosen) if not name.startswith(_NOT_THOSE)}
    command = [environment.python, "-c", _WHERE_IT_LOOKS]
    answer = subprocess.run(command, env=variables, capture_output=True, check=True, timeout=60)
    search_path, release = json.loads(answer.stdout)
    yield [sorted(path.name for path in Path(entry).glob("*-info")) for entry in search_path]
    if kind_of(session.target) == SOURCE:
        release = [source_tree(session.target.removeprefix(SOURCE_PREFIX), cache)]
    for folder in release:
        yield [_stamp(file) for file in files_in(Path(folder)) if file.exists()]


def _contents(path: Path) -> Iterator[object]:
    """Of a file, or of a folder's files. A new checkout has new times, so small ones are read."""
    for file in files_in(path) if path.is_dir() else filter(Path.is_file, [path]):
        is_small = file.stat().st_size <= _LARGEST_READ
        yield (str(file), checksum(file)) if is_small else _stamp(file)


def _stamp(file: Path) -> tuple[str, int, int]:
    """A size and a time stand in for contents, which are gigabytes."""
    stat = file.stat()
    return str(file), stat.st_size, stat.st_mtime_ns
