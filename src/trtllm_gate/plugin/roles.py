"""Which part this process plays: the controller, a worker, or one that only lists tests."""

import pytest

from trtllm_gate.plugin.controller.hooks import Controller
from trtllm_gate.plugin.worker.collection import Lister
from trtllm_gate.plugin.worker.hooks import WorkerHooks

_MANY_RESTARTS = "1000000"


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Runtimes live in workers, so that one that dies takes neither the run nor its report."""
    option = config.option
    if hasattr(config, "workerinput"):
        return
    if not hasattr(option, "numprocesses"):
        raise pytest.UsageError('the suite needs pytest-xdist: pip install "trtllm-gate[suite]"')
    if _only_lists(config):
        option.numprocesses = 0
        return
    if option.usepdb:
        raise pytest.UsageError("--pdb cannot be used: the tests always run in a worker process")
    if option.numprocesses and set(option.tx) - {"popen"}:
        raise pytest.UsageError("-n would override --tx: write `--tx 4*popen` for local workers")
    if not option.numprocesses:
        option.numprocesses = None if option.tx else 1
    # The schedulers that group tests run a crashing test again and again, and lose others.
    option.dist, option.distload = "worksteal", False
    option.maxworkerrestart = option.maxworkerrestart or _MANY_RESTARTS


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        role: object = WorkerHooks(config)
    else:
        role = Lister(config) if _only_lists(config) else Controller(config)
    config.pluginmanager.register(role, "trtllm-gate-role")


def _only_lists(config: pytest.Config) -> bool:
    return any(map(config.getoption, ("collectonly", "showfixtures", "show_fixtures_per_test")))
