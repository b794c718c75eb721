"""Comparing what was collected with what is there, whichever option or plugin made the choice."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from trtllm_gate.plugin.protocol import Collected
from trtllm_gate.plugin.service_scope import is_asked_for, is_in_an_unasked_area
from trtllm_gate.plugin.user_tests import own_name, own_paths
from trtllm_gate.plugin.worker.collection import is_off_by_default
from trtllm_gate.plugin.worker.descriptions import describe
from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.own_files import files_under, own_digests
from trtllm_gate.records.run import Problem

_DEFINES_A_TEST = re.compile(rb"^(?:async )?def test|^class Test", re.MULTILINE)


class Inventory:
    def __init__(self, config: pytest.Config, worker: Worker) -> None:
        self._config, self._worker = config, worker
        self._items: list[pytest.Item] = []
        self._read: set[Path] = set()
        self._broken: set[Path] = set()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self._read.add(collector.path.resolve())

    def pytest_exception_interact(self, node: pytest.Item | pytest.Collector) -> None:
        self._broken.add(node.path.resolve())

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        selected = set(session.items)
        dropped = [item for item in self._items if item not in selected and is_asked_for(item)]
        unselected = [item.nodeid for item in dropped if not is_off_by_default(item)]
        collected = Collected(
            tests={item.nodeid: describe(item, self._worker.runtime) for item in session.items},
            left_out=sorted({*unselected, *self._missed_functions(), *self._unread_files()}),
            extended_off=len(dropped) - len(unselected),
            inputs=own_digests(self._config, self._items),
            problems=[*self._empty_paths(), *self._wrong_runtime()],
        )
        self._worker.status_dir.add_note("collected", collected=collected)

    def _missed_functions(self) -> Iterator[str]:
        """Such as those that `python_functions` hides, or a test's id leaves out."""
        found = {item.nodeid.partition("[")[0] for item in self._items}
        for module in filter(None, {item.getparent(pytest.Module) for item in self._items}):
            for name, value in vars(module.obj).items():
                is_test = name.startswith("test") and inspect.isfunction(value)
                if is_test and getattr(value, "__test__", True):
                    yield from {f"{module.nodeid}::{name}"} - found

    def _unread_files(self) -> Iterator[str]:
        config = self._config
        folders = [config.rootpath / "tests", *own_paths(config)]
        for path in {path for folder in folders for path in files_under(folder)}:
            is_module = path.suffix == ".py" and path.name != "conftest.py"
            is_module = is_module and not is_in_an_unasked_area(config, path)
            unread = is_module and path.resolve() not in self._read
            if unread and _DEFINES_A_TEST.search(path.read_bytes()):
                ours = path.is_relative_to(config.rootpath / "tests")
                yield str(path.relative_to(config.rootpath)) if ours else own_name(config, path)

    def _empty_paths(self) -> Iterator[Problem]:
        """A file that could not be collected has a problem of its own already."""
        files = {item.path.resolve() for item in self._items} | self._broken
        for path in own_paths(self._config):
            if not any(file.is_relative_to(path.resolve()) for file in files):
                advice = "pytest looks for test_* functions in files named test_*.py"
                yield Problem("nothing-collected", f"{path} holds no test: {advice}")

    def _wrong_runtime(self) -> Iterator[Problem]:
        """A conftest.py, or pytest itself, can put another tensorrt_llm first on the path."""
        probed = self._worker.runtime.package_dir
        imported = getattr(sys.modules.get("tensorrt_llm"), "__file__", None)
        if imported and Path(imported).parent.resolve() != Path(probed).resolve():
            message = f"the tests imported {Path(imported).parent}, but the target is {probed}"
            yield Problem("wrong-runtime", message)
