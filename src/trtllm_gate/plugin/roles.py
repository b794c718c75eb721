"""Which part this process plays: the controller, a worker, both at once, or one that only lists."""

import gc
import importlib
import importlib.util
import json
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any, cast

import pytest

from trtllm_gate.plugin.controller.hooks import Controller
from trtllm_gate.plugin.protocol import WorkerConfig
from trtllm_gate.plugin.worker.hooks import WorkerHooks
from trtllm_gate.plugin.worker.listing import Lister
from trtllm_gate.plugin.worker.output import CopiedOutput, RedirectedOutput
from trtllm_gate.util.jsonfile import decode
from trtllm_gate.watchdog.status_dir import StatusDir

_MANY_RESTARTS = "1000000"
_PLUGINS = {"xdist": "xdist.plugin", "timeout": "pytest_timeout"}  # by the name that -p knows
_LISTING = ("collectonly", "showfixtures", "show_fixtures_per_test", "setupplan", "cacheshow")
_NEED_ONE_PROCESS = {"usepdb": "--pdb", "trace": "--trace", "setuponly": "--setup-only"}

_ONE_PROCESS_BECAUSE = pytest.StashKey[str]()
_WORKERS_ASKED_FOR = pytest.StashKey[bool]()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """Load the plugins that the suite builds on, in case pytest's autoloading is switched off."""
    for name, module_name in _PLUGINS.items():
        blocked = pluginmanager.is_blocked(name) or pluginmanager.is_blocked(module_name)
        if not blocked and importlib.util.find_spec(module_name.partition(".")[0]):
            module = importlib.import_module(module_name)
            if not pluginmanager.is_registered(module):
                pluginmanager.register(module, name)


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    """It is a wrapper so that it has changed xdist's options before xdist reads them."""
    if not hasattr(config, "workerinput"):
        _choose_processes(config)
    return (yield)


def _choose_processes(config: pytest.Config) -> None:
    option = config.option
    asked = config.stash[_WORKERS_ASKED_FOR] = _asks_for_workers(config)
    if option.gate_workers and option.setupplan:
        raise pytest.UsageError("--setup-plan runs no test, so use it with plain pytest")
    if not asked and (reason := _reason_to_debug(config)):
        config.stash[_ONE_PROCESS_BECAUSE] = reason
    if _only_lists(config) or _ONE_PROCESS_BECAUSE in config.stash:
        option.numprocesses, option.tx = 0, []
    else:
        _use_workers(config)


def _asks_for_workers(config: pytest.Config) -> bool:
    count = config.getoption("numprocesses", None)
    if count in ("auto", "logical") and config.option.usepdb:
        count = 0  # as xdist has it
    if count is None:
        count = len(config.getoption("tx", []))
    return bool(count or config.option.gate_workers)


def _reason_to_debug(config: pytest.Config) -> str | None:
    plugins, timeout_plugin = config.pluginmanager, sys.modules.get("pytest_timeout")
    reasons = {
        **{flag: config.getoption(name, False) for name, flag in _NEED_ONE_PROCESS.items()},
        "--setup-show": config.getoption("setupshow", False),
        "-s": config.getoption("capture", "no") in ("no", "tee-sys"),
        "-n 0": config.getoption("numprocesses", None) == 0,
        "-p no:xdist": plugins.is_blocked("xdist") or plugins.is_blocked("xdist.plugin"),
        "a debugger": timeout_plugin and timeout_plugin.is_debugging(),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _use_workers(config: pytest.Config) -> None:
    """Runtimes live in workers, so that one that dies takes neither the run nor its report."""
    option = config.option
    if not hasattr(option, "numprocesses"):
        raise pytest.UsageError('the suite needs pytest-xdist: pip install "trtllm-gate[suite]"')
    for name, flag in _NEED_ONE_PROCESS.items():
        if config.getoption(name, False):
            raise pytest.UsageError(
                f"{flag} does not work in workers: use plain pytest, with no -n"
            )
    if option.numprocesses and set(option.tx) - {"popen"}:
        raise pytest.UsageError("-n would override --tx: write `--tx 4*popen` for local workers")
    if not option.numprocesses:
        option.numprocesses = None if option.tx else 1
    option.dist, option.distload = "worksteal", False  # the controller has its own scheduler
    option.maxworkerrestart = option.maxworkerrestart or _MANY_RESTARTS


def _only_lists(config: pytest.Config) -> bool:
    return any(config.getoption(name, False) for name in _LISTING)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    # What is loaded by now stays, so the garbage collector need not search it. With torch that
    # cannot be done, because compiled packages then report their objects as leaked at exit.
    if "torch" not in sys.modules:
        gc.freeze()
    register = config.pluginmanager.register
    if hasattr(config, "workerinput"):
        worker_config = decode(WorkerConfig, json.loads(cast(Any, config).workerinput["gate"]))
        register(RedirectedOutput(config, _log_of(worker_config), worker_config.has_terminal))
        register(WorkerHooks(config, worker_config, watched=True))
    elif _only_lists(config):
        register(Lister(config))
    elif _ONE_PROCESS_BECAUSE in config.stash:
        register(OneProcess(config))
    else:
        asked = config.stash.get(_WORKERS_ASKED_FOR, True)
        register(Controller(config, share_terminal=not asked))


def _log_of(worker_config: WorkerConfig) -> Path:
    return StatusDir(Path(worker_config.status_dir)).log


class OneProcess:
    """For debugging: this process keeps the record and runs the tests too."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._controller = config, Controller(config, share_terminal=False)
        config.pluginmanager.register(self._controller)

    def pytest_sessionstart(self) -> None:
        config, worker_config = self._config, self._controller.register_this_process()
        config.pluginmanager.register(CopiedOutput(config, _log_of(worker_config)))
        config.pluginmanager.register(WorkerHooks(config, worker_config, watched=False))

    def pytest_report_collectionfinish(self) -> str:
        """Unlike the header, this is shown with -q too."""
        return (
            f"trtllm-gate: because of {self._config.stash[_ONE_PROCESS_BECAUSE]}, the tests run in"
            " one process with no watchdog. A hang or a crash ends the run."
        )
