"""Collecting the suite, which imports the runtime: fixtures, areas and the order of tests."""

import gc
import json
import re
import traceback
from collections.abc import Generator
from pathlib import Path

import pytest

from trtllm_gate.plugin.options import AREAS, area_of
from trtllm_gate.plugin.worker.damage import chance_of_ending_the_runtime
from trtllm_gate.plugin.worker.runtimes import CONFIGURATION_NAME, Configuration, configuration_of
from trtllm_gate.plugin.worker.timeouts import timeouts_of
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.testkit.setups import Setup

CHANCE_OF_ENDING = pytest.StashKey[float]()


class Collector:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.issues: list[KnownIssue] = []
        self._fixtures_loaded = True

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        """What is imported now lasts. Searching it for garbage would slow every runtime's stop."""
        gc.disable()
        try:
            return (yield)
        finally:
            gc.freeze()
            gc.enable()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Session) and self._fixtures_loaded:
            modules = self.config.getini("gate_fixtures")
            pytest.register_assert_rewrite(*modules)  # first, since they import each other
            self._fixtures_loaded = all(map(self._load, modules))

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
        """Group by runtime, in order of first use, which is the same in every worker.

        The tests that are known to end their runtime come last in their group, and of those the
        surest come last, since no start has to follow the very last.
        """
        _name_configurations(items)
        groups: dict[tuple[bool, str], list[pytest.Item]] = {}
        for item in self._wanted(items):
            item.stash[CHANCE_OF_ENDING] = self._chance_of_ending(item)
            timeouts_of(item)  # so that a bad one is refused before any test runs
            groups.setdefault((is_alone(item), item.stash[CONFIGURATION_NAME]), []).append(item)
        items.clear()
        for key in sorted(groups, key=lambda key: key[0]):
            items += sorted(groups[key], key=lambda item: item.stash[CHANCE_OF_ENDING])

    def _chance_of_ending(self, item: pytest.Item) -> float:
        if item.get_closest_marker("ends_runtime"):
            return 1.0
        listing = (issue for issue in self.issues if issue.lists(item.nodeid))
        return max(map(chance_of_ending_the_runtime, listing), default=0.0)

    def _wanted(self, items: list[pytest.Item]) -> list[pytest.Item]:
        if not self._fixtures_loaded:
            return []
        if (listing := self.config.getoption("gate_only")) is None:
            return [item for item in items if not is_off_by_default(item)]
        by_id = {item.nodeid: item for item in items}
        return [by_id[test] for test in json.loads(Path(listing).read_bytes()) if test in by_id]


def is_off_by_default(item: pytest.Item) -> bool:
    """An extended test runs with --extended, with a -m that names the marker, or by its own id."""
    config = item.config
    if not item.get_closest_marker("extended") or config.getoption("extended"):
        return False
    if re.search(r"\bextended\b", config.getoption("markexpr")):
        return False
    files_of_ids = (arg.partition("::")[0] for arg in config.args if "::" in arg)
    here = config.invocation_params.dir
    return item.path.resolve() not in {(here / name).resolve() for name in files_of_ids}


def _hashable(configuration: Configuration | None) -> Configuration | None:
    try:
        hash(configuration)
    except TypeError as error:
        raise pytest.UsageError(f"a runtime's param must be hashable: {configuration}") from error
    return configuration


def is_alone(item: pytest.Item) -> bool:
    return item.get_closest_marker("alone") is not None


def _name_configurations(items: list[pytest.Item]) -> None:
    """Give each runtime a name of its own. A retry of a few of these tests finds the same names."""
    names: dict[Configuration | None, str] = {None: ""}
    for item in items:
        if (configuration := _hashable(configuration_of(item))) and configuration not in names:
            label = _label(configuration)
            names[configuration] = f"{label}#{len(names)}" if label in names.values() else label
        item.stash[CONFIGURATION_NAME] = names[configuration]


def _label(configuration: Configuration) -> str:
    fixture, param = configuration
    if isinstance(param, Setup):
        return f"{param.runtime}/{param.name}"
    return f"{fixture}[{param}]" if isinstance(param, str | int) else fixture
