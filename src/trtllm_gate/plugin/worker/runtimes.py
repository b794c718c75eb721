"""Runtime fixtures: one runtime is alive in a worker, and consecutive tests share it."""

import gc
import inspect
import sys
import threading
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

import psutil
import pytest

from trtllm_gate.plugin.protocol import STARTING
from trtllm_gate.plugin.worker.fixtures import Worker
from trtllm_gate.plugin.worker.requirements import require
from trtllm_gate.testkit.outcomes import Refused
from trtllm_gate.watchdog.processes import alive, descendants, mpi_children

NEEDS: dict[str, Sequence[str]] = {}
"""The capabilities that each runtime fixture needs, by its name."""

CONFIGURATION_NAME = pytest.StashKey[str]()

_HEALTH_CHECKS: dict[str, Callable[[Any], bool] | None] = {}
_SHORTEST_PATIENCE = 3.0

Starter = Callable[..., Iterator[Any]]


class Configuration(NamedTuple):
    fixture: str
    param: Hashable


def runtime_fixture(
    *,
    needs: Sequence[str] = (),
    params: Iterable[object] | None = None,
    ids: Sequence[str] | Callable[[Any], object] | None = None,
    turn: bool = True,
    healthy: Callable[[Any], bool] | None = None,
) -> Callable[[Starter], Any]:
    """Make a fixture of a generator function that starts a runtime, yields it and shuts it down.

    The whole start takes a turn on the GPU. With `turn=False` the function takes its own, with
    `gate.gpu_turn()`, around the part that needs one. After a failed test, `healthy` is asked
    whether the runtime still works. Without it, the next test gets a new runtime.
    """

    def decorate(start: Starter) -> Any:
        if not inspect.isgeneratorfunction(start):
            raise TypeError(f"runtime fixture {start.__name__!r} must yield its runtime")
        NEEDS[start.__name__] = (needs,) if isinstance(needs, str) else needs
        _HEALTH_CHECKS[start.__name__] = healthy
        return pytest.fixture(params=params, ids=ids)(_as_fixture(start, turn))

    return decorate


def _as_fixture(start: Starter, turn: bool) -> Callable[..., object]:
    """A fixture that asks pytest for all that `start` takes, and gives the live runtime."""

    def fixture(request: pytest.FixtureRequest, **fixtures: object) -> object:
        return request.config.stash[LIVE_RUNTIME].get(start, request, fixtures, turn)

    names = dict.fromkeys(["request", *inspect.signature(start).parameters])
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    vars(fixture)["__signature__"] = inspect.Signature(parameters)
    fixture.__name__, fixture.__doc__ = start.__name__, start.__doc__
    return fixture


def configuration_of(item: pytest.Item | None) -> Configuration | None:
    params = getattr(getattr(item, "callspec", None), "params", {})
    names = [name for name in getattr(item, "fixturenames", ()) if name in NEEDS]
    return Configuration(names[0], params.get(names[0])) if names else None


def needs_of(item: pytest.Item) -> list[str]:
    """The capabilities that the test's markers and its runtime fixture ask for."""
    needs = [name for marker in item.iter_markers("needs") for name in marker.args]
    if configuration := configuration_of(item):
        needs += NEEDS[configuration.fixture]
    return needs


class LiveRuntime:
    """Holds a worker's one live runtime."""

    def __init__(self, worker: Worker, startup_timeout: float, grace: float) -> None:
        self._worker, self._timeout, self._grace = worker, startup_timeout, grace
        self.configuration: Configuration | None = None
        self._fixtures: dict[str, object] = {}
        self._runtime: object = None
        self._current_test: object = None
        self._shutdown = ExitStack()
        self._holds_memory = False
        self._start_seconds = 0.0
        self.started_for: object = None
        """The test for which a runtime was last started, or tried to be."""

    def get(
        self, start: Starter, request: pytest.FixtureRequest, fixtures: dict[str, Any], turn: bool
    ) -> object:
        """The runtime that is alive, if this test wants the same one, or else a new one."""
        wanted = Configuration(start.__name__, getattr(request, "param", None))
        if self._current_test is request.node:
            raise ValueError(f"a test can use one runtime, and {wanted.fixture!r} is its second")
        require(NEEDS[wanted.fixture], self._worker.runtime)
        same_inputs = all(value is self._fixtures.get(name) for name, value in fixtures.items())
        if wanted != self.configuration or not same_inputs:
            self.discard()
            with self._worker.gpu_turn() if turn else nullcontext():
                self._start(start, request, fixtures)
            self.configuration, self._fixtures = wanted, fixtures
        self._current_test = request.node
        if details := self._worker.details:
            self._worker.status_dir.add_note("details", test=request.node.nodeid, details=details)
        request.addfinalizer(lambda: setattr(self, "_current_test", None))
        return self._runtime

    def is_healthy(self) -> bool:
        """It has a third of a start's time to answer, in a thread, since it may never do so."""
        healthy = self.configuration and _HEALTH_CHECKS[self.configuration.fixture]
        runtime, answers = self._runtime, []

        def ask() -> None:
            with suppress(Exception):
                answers.append(bool(healthy and healthy(runtime)))

        (thread := threading.Thread(target=ask, daemon=True)).start()
        with self._worker.off_the_clock():
            self._worker.clock.allow("the health check", self._timeout)
            thread.join(max(_SHORTEST_PATIENCE, self._start_seconds / 3))
        return answers == [True]

    def discard(self) -> None:
        """Shut the runtime down, and give its GPU memory back."""
        try:
            self._stop()
        finally:
            if self._holds_memory:
                self._holds_memory = False
                _free_memory()
                with self._worker.off_the_clock():
                    _wait_for_mpi_children()

    def _stop(self) -> None:
        self.configuration, self._runtime, self._fixtures = None, None, {}
        self._shutdown.close()

    def _start(
        self, start: Starter, request: pytest.FixtureRequest, fixtures: dict[str, object]
    ) -> None:
        extra = {"request": request} if "request" in inspect.signature(start).parameters else {}
        self._holds_memory, self._worker.details = True, {}
        self.started_for = request.node
        with self._timed(request.node.stash.get(CONFIGURATION_NAME, start.__name__)):
            self._runtime = self._shutdown.enter_context(contextmanager(start)(**fixtures, **extra))
        # At the session's end it must stop before the fixtures that it was given.
        request.session.addfinalizer(self._stop)

    @contextmanager
    def _timed(self, name: str) -> Generator[None]:
        """Note a start, even one that fails. A setup that the release lacks makes none."""
        began, was_tried = time.monotonic(), True
        with self._worker.off_the_clock():
            self._worker.clock.allow(STARTING, self._timeout, self._grace)
            try:
                yield
            except pytest.skip.Exception as skip:
                was_tried = isinstance(skip, Refused)
                raise
            finally:
                self._start_seconds = time.monotonic() - began
                if was_tried:
                    self._worker.note_start(name, self._start_seconds)


def _free_memory() -> None:
    """A ModelRunner has no shutdown: it holds its memory until the last reference goes."""
    for name in ("last_type", "last_value", "last_traceback", "last_exc"):
        with suppress(AttributeError):
            delattr(sys, name)  # pytest keeps a failed test's frames there
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _wait_for_mpi_children() -> None:
    """An `LLM`'s shutdown returns while its child is still ending, and holds its GPU memory."""
    if "mpi4py.futures" in sys.modules:
        children, deadline = mpi_children(descendants(psutil.Process())), time.monotonic() + 30
        while any(map(alive, children)) and time.monotonic() < deadline:
            time.sleep(0.05)


LIVE_RUNTIME = pytest.StashKey[LiveRuntime]()
