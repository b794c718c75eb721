"""The user's own models, clips, recipes, engines and options. A bad one ends the run at once."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from trtllm_gate.plugin.protocol import WorkerConfig
from trtllm_gate.plugin.service_inputs import check_service, clips_of
from trtllm_gate.services.policy_table import find_policy_file, read_policy_table
from trtllm_gate.services.reader import deployment_of_options, read_services
from trtllm_gate.services.service import Deployment, ServerService, Service
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.testkit.engines.prebuilt import Prebuilt, built_by, find_engines
from trtllm_gate.testkit.engines.recipe import Recipe, find_recipes
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import decode

if TYPE_CHECKING:
    from trtllm_gate.testkit.models.clips import Clip

Found = TypeVar("Found")

_MODEL_OPTIONS = {"whisper": "--whisper-model", "llama": "--llm-model"}
_WAYS = {"--whisper-model": "real-whisper", "--llm-model": "real", "--llm-like": "like"}
# In a child, since this process must not import torch. It also fetches a model once for all.
_TRY_MODEL = """
import sys
sys.path = [entry for entry in sys.path if entry]
from trtllm_gate.util.errors import InputError
from trtllm_gate.testkit.models.named import model_named
try:
    model_named(sys.argv[1])
except InputError as error:
    print(error)
    sys.exit(1)
"""


@dataclass
class UserInputs:
    models: dict[str, str] = field(default_factory=dict)  # by the kind that each replaces
    llm_like: str | None = None
    clips: list["Clip"] = field(default_factory=list)
    recipes: dict[Path, Recipe] = field(default_factory=dict)
    engines: list[Prebuilt] = field(default_factory=list)
    llm_options: Deployment | None = None
    services: dict[str, Service] = field(default_factory=dict)  # by name
    clips_of_services: dict[str, list["Clip"]] = field(default_factory=dict)
    areas: list[str] = field(default_factory=list)  # those that the policy lists

    @property
    def deployments(self) -> list[Deployment]:
        """That of --llm-options, and the services' for every range of versions."""
        servers = [it for it in self.services.values() if isinstance(it, ServerService)]
        of_services = [each for it in servers for each in it.deployments.values()]
        return [*filter(None, [self.llm_options]), *of_services]


USER_INPUTS = UserInputs()
"""Filled in before collection, so that test modules can be parametrized from it."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("trtllm-gate").addoption
    add("--llm-model", metavar="MODEL", help="a real text model, in place of the tiny Llama")
    add("--llm-like", metavar="MODEL", help="test PyTorch on a tiny model like this one")
    add("--audio", metavar="DIR", help="also transcribe the WAV, FLAC and MP3 files in DIR")
    add("--recipes", metavar="DIR", help="also build and test the recipes in DIR")
    add("--engine-dir", metavar="DIR", help="also test the built engines in DIR")
    add("--llm-options", metavar="FILE", help="also test under the YAML that trtllm-serve gets")
    add("--policy", metavar="FILE", help="test its services (default: the nearest policy)")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """pytest 8 overlooks a path that follows an option when it loads the first conftest.py files.

    The user's could then no longer ask for `trtllm_gate.testing`.
    """
    early = config.known_args_namespace
    paths = getattr(config.option, "file_or_dir", [])  # which --help does not set
    if set(paths) - set(early.file_or_dir):
        early.file_or_dir = paths
        config.pytest_load_initial_conftests(config)


def pytest_configure(config: pytest.Config) -> None:
    USER_INPUTS.recipes = dict(_search(config, "--recipes", find_recipes))
    USER_INPUTS.engines = _search(config, "--engine-dir", find_engines)
    USER_INPUTS.clips = _search(config, "--audio", _find_clips)
    USER_INPUTS.llm_options = _read_llm_options(config)
    _read_policy(config)
    named = {kind: config.getoption(option) for kind, option in _MODEL_OPTIONS.items()}
    USER_INPUTS.models = {
        kind: _source(config, name) for kind, name in named.items() if name is not None
    }
    like = config.getoption("llm_like")
    USER_INPUTS.llm_like = None if like is None else _source(config, like)
    if like is not None and "llama" in USER_INPUTS.models:
        raise pytest.UsageError("--llm-like and --llm-model each replace the tiny Llama: give one")
    if not (hasattr(config, "workerinput") or config.getoption("collectonly")):
        for option in _WAYS:
            if (name := config.getoption(option)) is not None:
                _try_model(option, _source(config, name))


@pytest.hookimpl(trylast=True, optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Another version's engine would fail to load, and look like a regression."""
    runtime = decode(WorkerConfig, json.loads(node.workerinput["gate"])).runtime
    for engine in USER_INPUTS.engines if "executor" in runtime.capabilities else ():
        with _blamed_on("--engine-dir"):
            built_by(runtime.version, engine.name, USER_INPUTS.engines)


def gpus_per_worker(config: pytest.Config) -> int:
    asked: int = config.getoption("gpus_per_worker")
    return max([asked, *(deployment.gpus for deployment in USER_INPUTS.deployments)])


def _read_llm_options(config: pytest.Config) -> Deployment | None:
    if (name := config.getoption("llm_options")) is None:
        return None
    with _blamed_on("--llm-options"):
        return deployment_of_options(_path(config, name))


def _read_policy(config: pytest.Config) -> None:
    """A project's own pytest session has none of the suite's tests, and so none for a service."""
    USER_INPUTS.services = {}
    if config.rootpath.resolve() != suite_root():
        return
    with _blamed_on("the policy"):
        name = config.getoption("policy")
        if path := _path(config, name) if name else find_policy_file(config.invocation_params.dir):
            services = read_services(path)
            USER_INPUTS.services = {service.name: service for service in services}
            USER_INPUTS.clips_of_services = {it.name: clips_of(it) for it in services}
            USER_INPUTS.areas = list(map(str, read_policy_table(path).get("areas", [])))
            for service in () if hasattr(config, "workerinput") else services:
                check_service(service)


def _search(config: pytest.Config, option: str, find: Callable[[Path], list[Found]]) -> list[Found]:
    if (name := config.getoption(option)) is None:
        return []
    with _blamed_on(option):
        if not (name and (folder := _path(config, name)).is_dir()):
            raise InputError(f"{name!r} is not a folder")
        return find(folder)


def _find_clips(folder: Path) -> list["Clip"]:
    from trtllm_gate.testkit.models.clips import find_clips  # only this option needs libsndfile

    return find_clips(folder)


def _path(config: pytest.Config, name: str) -> Path:
    return config.invocation_params.dir / Path(name).expanduser()


def _source(config: pytest.Config, name: str) -> str:
    return str(path) if name and (path := _path(config, name)).exists() else name


def _try_model(option: str, source: str) -> None:
    with _blamed_on(option):
        if not source:
            raise InputError("the name is empty")
        command = [sys.executable, "-c", _TRY_MODEL, f"{_WAYS[option]}:{source}"]
        child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if child.returncode:
            raise InputError(child.stdout.strip() or f"loading {source} failed; see above")


@contextmanager
def _blamed_on(option: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(f"{option}: {error}") from error
