"""Collecting the suite, which imports the runtime: fixtures, areas and the order of tests."""

import faulthandler
import json
import re
import sys
import traceback
from collections.abc import Generator
from pathlib import Path

import pytest

from trtllm_gate.plugin.options import (
    AREAS,
    area_of,
    cache_dir,
    canonical_target,
    export,
    patch_for,
)
from trtllm_gate.plugin.worker.runtimes import Configuration, configuration_of
from trtllm_gate.targets import NOT_INSTALLED, is_installed
from trtllm_gate.util.errors import InputError

CONFIGURATION_NAME = pytest.StashKey[str]()


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self._fixtures_loaded = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Session) and self._fixtures_loaded:
            self._fixtures_loaded = all(map(self._load, self.config.getini("gate_fixtures")))

    def _load(self, module: str) -> bool:
        try:
            self.config.pluginmanager.import_plugin(module)
        except Exception as error:
            text = "".join(traceback.format_exception(error.__cause__ or error))
            report = pytest.CollectReport(module, "failed", text, [])
            self.config.hook.pytest_collectreport(report=report)
            return False
        return True

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if (area := area_of(item.nodeid)) in AREAS:
            item.add_marker(area)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Group by runtime, in order of first use, which is the same in every worker."""
        groups: dict[Configuration | None, list[pytest.Item]] = {}
        for item in self._wanted(items) if self._fixtures_loaded else ():
            groups.setdefault(_hashable(configuration_of(item)), []).append(item)
        items.clear()
        for number, (configuration, group) in enumerate(groups.items()):
            items.extend(group)
            for item in group:
                item.stash[CONFIGURATION_NAME] = _name(configuration, number)

    def _wanted(self, items: list[pytest.Item]) -> list[pytest.Item]:
        if (listing := self.config.getoption("gate_only")) is None:
            return [item for item in items if not is_off_by_default(item)]
        by_id = {item.nodeid: item for item in items}
        return [by_id[test] for test in json.loads(Path(listing).read_bytes()) if test in by_id]


def is_off_by_default(item: pytest.Item) -> bool:
    config = item.config
    if not item.get_closest_marker("extended") or config.getoption("extended"):
        return False
    if re.search(r"\bextended\b", config.getoption("markexpr")):
        return False
    named = [arg.partition("::") for arg in config.args if "::" in arg]
    here = config.invocation_params.dir
    return item.path.resolve() not in {(here / path).resolve() for path, _, _ in named}


def _hashable(configuration: Configuration | None) -> Configuration | None:
    try:
        hash(configuration)
    except TypeError as error:
        raise pytest.UsageError(f"a runtime's param must be hashable: {configuration}") from error
    return configuration


def _name(configuration: Configuration | None, number: int) -> str:
    if configuration is None:
        return ""
    fixture, param = configuration
    label = param if isinstance(param, str | int) else f"#{number}"
    return fixture if param is None else f"{fixture}[{label}]"


class Lister(Collector):
    """For `--collect-only` and `--fixtures`, where there is no worker and nothing is run."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            target, cache = canonical_target(self.config), cache_dir(self.config)
            sys.path[:0] = export(patch_for(self.config), target, workers=1, cache=cache)
        except InputError as error:
            raise pytest.UsageError(str(error)) from error
        if not is_installed():
            raise pytest.UsageError(NOT_INSTALLED)
        timeout = self.config.getoption("startup_timeout")
        faulthandler.dump_traceback_later(timeout, exit=True, file=2)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self) -> Generator[None]:
        faulthandler.cancel_dump_traceback_later()
        return (yield)
