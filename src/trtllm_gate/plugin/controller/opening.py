"""What the controller does before any worker starts: the run folder, and the probe."""

import sys
from datetime import datetime, timezone
from pathlib import Path

import pytest

from trtllm_gate.plugin.controller.recorder import Recorder
from trtllm_gate.plugin.options import cache_dir
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.records.run import INSTALLED, Problem, Run, Runtime, kind_of, load_run
from trtllm_gate.services.summary import summary_of
from trtllm_gate.storage.folders import RUN_FILES, reserve_files
from trtllm_gate.storage.prune import new_run_folder
from trtllm_gate.storage.suite import file_digest, suite_id
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.pytest_options import DEADLINE_OPTIONS, OWN_OPTIONS, options_among
from trtllm_gate.util.redact import redact
from trtllm_gate.watchdog.probe import probe

_FILTERS = {
    "keyword": "-k",
    "markexpr": "-m",
    "deselect": "--deselect",
    "ignore": "--ignore",
    "ignore_glob": "--ignore-glob",
    "gate_only": "--gate-only",
    "lf": "--last-failed",
    "stepwise": "--stepwise",
}
_SOAK_OPTIONS = ("--soak", "--soak-seed", "--workload")
_SHAPE_THE_TESTS = (*OWN_OPTIONS, *DEADLINE_OPTIONS, *_SOAK_OPTIONS, "--gpus-per-worker")


def open_record(config: pytest.Config, folder: Path, target: str, workers: int) -> Recorder:
    reserve_files(folder, RUN_FILES)
    suite = suite_id(config.rootpath, config.getini("gate_known_issues"))
    run = Run(target, suite, complete=False, runtime=None, tests={}, workers=workers)
    run.selection = [redact(part) for part in _selection(config)]
    run.options = [redact(option) for option in _options(config)]
    run.own_paths = [redact(path) for path in config.args if _is_outside(config, path)]
    run.inputs = {f"recipes/{path.name}": file_digest(path) for path in USER_INPUTS.recipes}
    if USER_INPUTS.llm_options:
        run.inputs["llm-options"] = USER_INPUTS.llm_options.digest
    run.inputs |= {f"service/{name}": it.digest for name, it in USER_INPUTS.services.items()}
    run.started = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return Recorder(folder, run)


def identify_runtime(config: pytest.Config, path: list[str], recorder: Recorder) -> Runtime:
    """Probe and record the runtime. Raises InputError if no test could run on it."""
    timeout, first_round = config.getoption("startup_timeout"), config.option.gate_first_round
    known = load_run(Path(first_round)).runtime if first_round else None
    found = known or probe([*path, *sys.path], config.getini("gate_capabilities"), timeout)
    if isinstance(found, Runtime):
        recorder.run.runtime = found
        found = _why_unusable(found, recorder.run.target) or found
    if isinstance(found, Problem):
        recorder.run.complete = True
        recorder.add_problem(found.kind, found.message, found.signature)
        raise InputError(found.message)
    recorder.run.services = {
        name: summary_of(service, found.version) for name, service in USER_INPUTS.services.items()
    }
    recorder.save()
    return found


def _why_unusable(runtime: Runtime, target: str) -> Problem | None:
    if target != INSTALLED and runtime.kind != kind_of(target):
        message = f"{runtime.package_dir} was imported in place of the target, {target}"
        return Problem("wrong-runtime", message)
    if not runtime.simulated and runtime.gpu == "cpu":
        return Problem("no-gpu", "TensorRT-LLM needs a GPU, and torch finds none")
    return None


def run_folder(config: pytest.Config) -> Path:
    if chosen := config.getoption("run_dir"):
        return config.invocation_params.dir / Path(chosen).expanduser()
    return new_run_folder(cache_dir(config))


def _options(config: pytest.Config) -> list[str]:
    words = [str(word) for word in config.invocation_params.args]  # pytest.main takes paths too
    options = list(options_among(words, _SHAPE_THE_TESTS))
    return [*options, "--extended"] if config.getoption("extended") else options


def _is_outside(config: pytest.Config, path: str) -> bool:
    tests = config.rootpath / "tests"
    return not (config.invocation_params.dir / path).is_relative_to(tests)


def _selection(config: pytest.Config) -> list[str]:
    """The arguments that narrow the suite. There are none for the whole of it."""
    root = f"{config.rootpath}/"
    paths = [
        f"{config.invocation_params.dir / arg}/".removeprefix(root)[:-1] for arg in config.args
    ]
    selection = [] if {"", "tests"} & set(paths) else paths
    for name, flag in _FILTERS.items():
        value = config.getoption(name, None)
        if value is True:
            selection.append(flag)
        elif value:
            for one in value if isinstance(value, list) else [value]:
                selection += [flag, one.removeprefix(root)]
    return selection
