"""Digests of the user's files that judge a test. Runs in which they differ are not compared."""

import inspect
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pytest

from trtllm_gate.plugin.user_tests import is_own, own_folders, own_name
from trtllm_gate.storage.folders import MARKER
from trtllm_gate.storage.suite import file_digest
from trtllm_gate.util.walk import files_in

_FILE_NAME = re.compile(r"""([\w.+-]+\.\w+)["']""")
_MAX_DATA_BYTES = 64 << 20
# A project's folder may hold its environment, or the release under test.
_INSTALLED = {"site-packages", "dist-packages", "tensorrt_llm", "trtllm_gate"}


def own_digests(config: pytest.Config, items: list[pytest.Item]) -> dict[str, str]:
    """Test modules, conftest.py files, the helpers that they import and the data that they name."""
    if not (folders := own_folders(config)):
        return {}
    tests = {path for path in {item.path for item in items} if is_own(config, path)}
    code = tests | set(_imported_from(config, folders))
    named = {name for path in code for name in _FILE_NAME.findall(path.read_text(errors="replace"))}
    beside = (path for folder in {test.parent for test in tests} for path in files_under(folder))
    data = {p for p in beside if p.name in named and p.stat().st_size <= _MAX_DATA_BYTES}
    digests: dict[str, list[str]] = defaultdict(list)  # two folders may each have a conftest.py
    for path in code | data:
        digests[own_name(config, path)].append(file_digest(path))
    return {name: "+".join(sorted(digests[name])) for name in sorted(digests)}


def _imported_from(config: pytest.Config, folders: list[Path]) -> Iterator[Path]:
    prefixes = tuple(f"{folder}/" for folder in folders)
    # Every conftest.py has the same module name, so only pytest knows them all.
    for module in (*config.pluginmanager.get_plugins(), *sys.modules.values()):
        name = vars(module).get("__file__") if inspect.ismodule(module) else None
        if not (isinstance(name, str) and name.startswith(prefixes) and name.endswith(".py")):
            continue
        path = Path(name)
        installed = _INSTALLED.intersection(own_name(config, path).split("/"))
        if not installed and is_own(config, path) and path.is_file():
            yield path


def files_under(folder: Path) -> Iterator[Path]:
    """Those that are not hidden, nor in an environment or in one of our output folders."""
    if folder.is_dir():
        yield from filter(Path.is_file, files_in(folder, skip=_is_not_a_source))


def _is_not_a_source(folder: Path) -> bool:
    signs = (MARKER, "pyvenv.cfg", "conda-meta")
    return not os.access(folder, os.R_OK | os.X_OK) or any((folder / it).exists() for it in signs)
