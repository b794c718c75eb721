"""A project's own tests: the suite's fixtures for them, and ids that don't depend on the caller."""

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

import pytest

from trtllm_gate.records.run import OWN_TESTS
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.util.tomlfile import read_toml

PUBLIC_PLUGIN = "trtllm_gate.testing"

_FILES = pytest.StashKey[dict[str, Path]]()


def pytest_configure(config: pytest.Config) -> None:
    if not _under_the_suite(config):
        sys.path.append(str(suite_root()))
        ini = read_toml(suite_root() / "pyproject.toml")["tool"]["pytest"]["ini_options"]
        for module in ini["gate_fixtures"].split():
            config.addinivalue_line("gate_fixtures", module)
    spec = importlib.util.find_spec("fixtures")
    if spec and spec.origin and Path(spec.origin).resolve().parent != suite_root() / "fixtures":
        raise pytest.UsageError(f"{spec.origin} hides the suite's package 'fixtures'; rename it")


def pytest_pycollect_makemodule(
    module_path: Path, parent: pytest.Collector
) -> pytest.Module | None:
    """pytest would name a file outside the suite after the argument that led to it."""
    config = parent.config
    homes = [home for home in _plugin_users(config) if module_path.is_relative_to(home)]
    ours = module_path.resolve().is_relative_to(suite_root() / "tests")
    if ours or not homes or not _under_the_suite(config):
        return None
    nodeid = f"{OWN_TESTS}{module_path.relative_to(min(homes)).as_posix()}"
    if (twin := config.stash.setdefault(_FILES, {}).setdefault(nodeid, module_path)) != module_path:
        raise pytest.Collector.CollectError(f"{twin} and {module_path} both get the id {nodeid}")
    module: pytest.Module = pytest.Module.from_parent(parent, path=module_path, nodeid=nodeid)
    return module


def is_own(config: pytest.Config, path: Path) -> bool:
    """Whether this file or folder is the user's, and not a part of the suite."""
    if path.resolve().is_relative_to(suite_root() / "tests"):
        return False
    outside = not path.resolve().is_relative_to(config.rootpath.resolve())
    return outside or any(path.is_relative_to(home) for home in _plugin_users(config))


def own_paths(config: pytest.Config) -> list[Path]:
    """The user's files and folders among pytest's arguments."""
    here = config.invocation_params.dir
    paths = [Path(os.path.normpath(here / arg.partition("::")[0])) for arg in config.args]
    return [path for path in paths if is_own(config, path)]


def own_folders(config: pytest.Config) -> list[Path]:
    given = [path if path.is_dir() else path.parent for path in own_paths(config)]
    return [*_plugin_users(config), *given]


def own_name(config: pytest.Config, path: Path) -> str:
    """A name for one of the user's files that does not depend on where their project is."""
    homes = [home for home in own_folders(config) if path.is_relative_to(home)]
    return f"{OWN_TESTS}{path.relative_to(min(homes, default=path.parent)).as_posix()}"


def _under_the_suite(config: pytest.Config) -> bool:
    """As under `trtllm-gate run` and `check`. Under plain pytest, the root is the project's."""
    return config.rootpath.resolve() == suite_root()


def _plugin_users(config: pytest.Config) -> list[Path]:
    """The folders whose conftest.py asks for the plugin."""
    modules = (each for each in config.pluginmanager.get_plugins() if isinstance(each, ModuleType))
    asking = (each for each in modules if PUBLIC_PLUGIN in vars(each).get("pytest_plugins", ()))
    return [Path(str(module.__file__)).parent for module in asking]
