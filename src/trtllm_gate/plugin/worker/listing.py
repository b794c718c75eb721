"""Listing tests or fixtures. Nothing runs, so it needs no worker, no record and no runtime."""

import atexit
import faulthandler
import gc
import sys
from collections.abc import Generator, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest

from trtllm_gate.plugin.options import cache_dir, canonical_target
from trtllm_gate.plugin.variables import export, patch_for
from trtllm_gate.plugin.worker.collection import Collector
from trtllm_gate.records.releases import CHECKED_AGAINST_SOURCE
from trtllm_gate.targets import is_installed
from trtllm_gate.util.errors import InputError


class Lister(Collector):
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            target, cache = canonical_target(self.config), cache_dir(self.config)
            sys.path[:0] = export(patch_for(self.config), target, workers=1, cache=cache)
        except InputError as error:
            raise pytest.UsageError(str(error)) from error
        atexit.register(gc.unfreeze)  # or compiled packages report their objects as leaked
        self._has_runtime = is_installed()
        if not self._has_runtime:
            sys.meta_path.append(_Placeholders())
        timeout = self.config.getoption("startup_timeout")
        faulthandler.dump_traceback_later(timeout, exit=True, file=2)

    def pytest_report_header(self) -> list[str]:
        if self._has_runtime:
            return []
        return ["runtime: none. The tests can be listed without TensorRT-LLM, but not run"]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_finish(self) -> Generator[None]:
        faulthandler.cancel_dump_traceback_later()
        return (yield)


class _Placeholders(MetaPathFinder, Loader):
    """Lets test modules import any name of the runtime, so that an IDE finds their tests."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in ("tensorrt_llm", "tensorrt"):
            return ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        from unittest.mock import MagicMock  # slow to import, and seldom needed

        anything = MagicMock(name=module.__name__)
        vars(module)["__getattr__"] = lambda name: getattr(anything, name)
        vars(module)["__version__"] = CHECKED_AGAINST_SOURCE[-1]
