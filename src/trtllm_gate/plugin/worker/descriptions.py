"""What a worker tells the controller about a collected test, for the record and the schedule."""

from pathlib import Path

import pytest

from trtllm_gate.plugin.protocol import Description
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.plugin.worker.collection import CHANCE_OF_ENDING, is_alone
from trtllm_gate.plugin.worker.requirements import require
from trtllm_gate.plugin.worker.runtimes import CONFIGURATION_NAME, needs_of
from trtllm_gate.records.run import Runtime
from trtllm_gate.testkit.setups import setup_of


def describe(item: pytest.Item, runtime: Runtime) -> Description:
    service, setup = item.get_closest_marker("service"), setup_of(item)
    return Description(
        needs=sorted(set(needs_of(item))),
        setup=item.stash.get(CONFIGURATION_NAME, ""),
        service=str(service.args[0]) if service else "",
        own_input=_has_own_input(item),
        engine=f"{setup.recipe} {setup.model or ''}".strip() if setup and setup.recipe else "",
        can_run=_can_run(item, runtime),
        alone=is_alone(item),
        ends_runtime=item.stash.get(CHANCE_OF_ENDING, 0.0) > 0,
    )


def _can_run(item: pytest.Item, runtime: Runtime) -> bool:
    try:
        require(needs_of(item), runtime)
    except (pytest.skip.Exception, ValueError):
        return False
    return True


def _has_own_input(item: pytest.Item) -> bool:
    if item.get_closest_marker("own_input"):
        return True
    if (setup := setup_of(item)) is None:
        return False
    if setup.prebuilt or isinstance(setup.recipe, Path):
        return True
    if USER_INPUTS.llm_like and setup.recipe is None and setup.model in (None, "tiny-llama"):
        return True
    # The user's models replace these two kinds. A setup that names none may have either.
    return setup.model in USER_INPUTS.models if setup.model else bool(USER_INPUTS.models)
