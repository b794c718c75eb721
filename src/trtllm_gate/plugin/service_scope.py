"""Which tests a policy with services asks for: theirs, the user's own, and the listed areas.

Tests that it does not ask for are not `left_out`, so such a run is whole.
"""

import re
from collections.abc import Generator
from pathlib import Path

import pytest

from trtllm_gate.plugin.options import AREAS, area_of
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.plugin.worker.fixtures import WORKER
from trtllm_gate.services.service import EngineService, ServerService, Service, for_version
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.util.errors import InputError

_OF_SERVERS = {"serve", "service"}
_OF_ENGINES = {"whisper", "medusa", "executor", "service"}


def pytest_configure(config: pytest.Config) -> None:
    text = "uses(*names): a service gets this test only if it has these fields and --settings"
    config.addinivalue_line("markers", text)


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    return True if is_in_an_unasked_area(config, collection_path) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = filter(is_asked_for, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None]:
    """A service is not testable with no command for this release, or no model that we can make."""
    if (service := _service_of(item)) is None:
        return (yield)
    version = item.config.stash[WORKER].runtime.version
    try:
        if for_version(service.by_range, version) is None:
            raise InputError(f"its ranges of versions leave out {version}")
        return (yield)
    except InputError as error:
        not_testable(str(error))


def _service_of(item: pytest.Item) -> Service | None:
    names = (name for marker in item.iter_markers("service") for name in marker.args)
    return USER_INPUTS.services.get(next(names, ""))


def is_asked_for(item: pytest.Item) -> bool:
    if service := _service_of(item):
        names = [name for each in item.iter_markers("uses") for name in each.args]
        return not isinstance(service, ServerService) or all(map(service.uses, names))
    if (area := area_of(item.nodeid)) not in AREAS or item.get_closest_marker("own_input"):
        return True
    return area in _whole_areas(item.config)


def is_in_an_unasked_area(config: pytest.Config, path: Path) -> bool:
    """Such a file holds no test that is asked for, so it is not even imported."""
    tests = config.rootpath / "tests"
    if not (USER_INPUTS.services and path.is_relative_to(tests) and path != tests):
        return False
    needed, services = _whole_areas(config), USER_INPUTS.services.values()
    if USER_INPUTS.llm_options or any(isinstance(it, ServerService) for it in services):
        needed |= _OF_SERVERS
    own_engines = USER_INPUTS.recipes or USER_INPUTS.engines or USER_INPUTS.clips
    if own_engines or any(isinstance(it, EngineService) for it in services):
        needed |= _OF_ENGINES
    area = path.relative_to(tests).parts[0]
    return area in AREAS and area not in needed


def _whole_areas(config: pytest.Config) -> set[str]:
    """Naming a part of the suite by a path or with -m asks for it, whatever the policy says."""
    words = set(re.findall(r"(?<!not )\b\w+", config.getoption("markexpr")))
    if not USER_INPUTS.services or words - {*AREAS, "not", "and", "or"}:
        return set(AREAS)
    tests, here = config.rootpath / "tests", config.invocation_params.dir
    paths = [here / argument.partition("::")[0] for argument in config.args]
    inside = [path.relative_to(tests) for path in paths if path.is_relative_to(tests)]
    return {*USER_INPUTS.areas, *words, *(path.parts[0] for path in inside if path.parts)}
