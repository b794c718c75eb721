"""Comparing what was collected with what is there, whichever option or plugin made the choice."""

import inspect
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest

from trtllm_gate.plugin.protocol import Collected
from trtllm_gate.plugin.user_tests import is_own, own_folders, own_name
from trtllm_gate.plugin.worker.collection import is_off_by_default
from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.runtimes import needs_of
from trtllm_gate.records.run import Problem
from trtllm_gate.storage.suite import file_digest

_DEFINES_A_TEST = re.compile(rb"^(?:async )?def test|^class Test", re.MULTILINE)
_OF_THE_RUNTIME = ("tensorrt_llm", "trtllm_gate")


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
        dropped = [item for item in self._items if item not in selected]
        unselected = [item.nodeid for item in dropped if not is_off_by_default(item)]
        collected = Collected(
            needs={item.nodeid: sorted(set(needs_of(item))) for item in session.items},
            left_out=sorted({*unselected, *self._missed_functions(), *self._unread_files()}),
            extended_off=len(dropped) - len(unselected),
            inputs=self._own_code(),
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
        folders = [config.rootpath / "tests", *self._own_paths()]
        for path in {path for folder in folders for path in _python_files(folder)}:
            unread = path.name != "conftest.py" and path.resolve() not in self._read
            if unread and _DEFINES_A_TEST.search(path.read_bytes()):
                ours = path.is_relative_to(config.rootpath / "tests")
                yield str(path.relative_to(config.rootpath)) if ours else own_name(config, path)

    def _own_paths(self) -> list[Path]:
        here = self._config.invocation_params.dir
        paths = (Path(os.path.normpath(here / arg.partition("::")[0])) for arg in self._config.args)
        return [path for path in paths if is_own(self._config, path)]

    def _empty_paths(self) -> Iterator[Problem]:
        """A file that could not be collected has a problem of its own already."""
        files = {item.path.resolve() for item in self._items} | self._broken
        for path in self._own_paths():
            if not any(file.is_relative_to(path.resolve()) for file in files):
                advice = "pytest looks for test_* functions in files named test_*.py"
                yield Problem("nothing-collected", f"{path} holds no test: {advice}")

    def _own_code(self) -> dict[str, str]:
        """The user's test modules, their conftest.py files, and the helpers that they import."""
        config, folders = self._config, tuple(f"{f}/" for f in own_folders(self._config))
        # Every conftest.py has the same module name, so only pytest knows them all.
        modules = [*config.pluginmanager.get_plugins(), *sys.modules.values()] if folders else []
        names = (vars(module).get("__file__") for module in modules if inspect.ismodule(module))
        paths = {Path(name) for name in names if isinstance(name, str) and name.startswith(folders)}
        paths |= {item.path for item in self._items}
        digests: dict[str, list[str]] = defaultdict(list)  # two folders may each have a conftest.py
        for path in paths:
            if is_own(config, path) and path.is_file() and not _is_installed_code(path):
                digests[own_name(config, path)].append(file_digest(path))
        return {name: "+".join(sorted(digests[name])) for name in sorted(digests)}

    def _wrong_runtime(self) -> Iterator[Problem]:
        """A conftest.py, or pytest itself, can put another tensorrt_llm first on the path."""
        probed = self._worker.runtime.package_dir
        imported = getattr(sys.modules.get("tensorrt_llm"), "__file__", None)
        if imported and Path(imported).parent.resolve() != Path(probed).resolve():
            message = f"the tests imported {Path(imported).parent}, but the target is {probed}"
            yield Problem("wrong-runtime", message)


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder):
        if "pyvenv.cfg" in names or "conda-meta" in children:
            children.clear()
            continue
        children[:] = [name for name in children if not name.startswith((".", "__pycache__"))]
        paths = (Path(parent, name) for name in names if name.endswith(".py"))
        yield from (path for path in paths if path.is_file() and not path.name.startswith("."))


def _is_installed_code(path: Path) -> bool:
    """A project's folder may hold its environment, or the release under test."""
    return not {"site-packages", "dist-packages", *_OF_THE_RUNTIME}.isdisjoint(path.parts)
