"""The pytest plugin that records a simulated run: `-p tools.upstream.recorder --uses-dir=DIR`."""

import importlib
import inspect
import os
import sys
from enum import Enum
from pathlib import Path
from typing import Any

import pytest

from tools.upstream import spies
from tools.upstream.exports import exports
from tools.upstream.journal import Journal

JOURNAL = pytest.StashKey[Journal]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--uses-dir", type=Path, help="where each worker writes the suite's uses")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Before any fixture or test is imported, so that what they import is watched too."""
    config = session.config
    if hasattr(config, "workerinput"):
        importlib.import_module("tensorrt_llm")
        file = Path(config.getoption("uses_dir"), f"{os.getpid()}.jsonl").open("a")  # noqa: SIM115
        config.add_cleanup(file.close)
        names = exports()
        journal = config.stash[JOURNAL] = Journal(file, config.rootpath, names)
        _watch_exports(journal, names)
        _watch_modules(journal)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    needs = {need for mark in item.iter_markers("needs") for need in mark.args}
    item.config.stash[JOURNAL].needs = tuple(sorted(needs))


def _watch_exports(journal: Journal, names: dict[Any, list[str]]) -> None:
    for value, paths in names.items():
        if inspect.isfunction(value):
            for module, _, name in (path.rpartition(".") for path in paths):
                setattr(sys.modules[module], name, spies.watched(journal, value, value, "", 0))
        elif inspect.isclass(value) and not issubclass(value, Enum | BaseException):
            spies.watch_class(journal, value)


def _watch_modules(journal: Journal) -> None:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "tensorrt_llm":
            spies.watch_module(journal, module)
