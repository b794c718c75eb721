"""Names what tests/models/ does not test, so that a verdict can say it."""

import pytest

from fixtures.setups.architectures import IN_FP8, LIKE, NEEDS
from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.images.families import FAMILIES
from trtllm_gate.testkit.models.registered import registered_architectures
from trtllm_gate.testkit.outcomes import not_testable


@pytest.mark.needs(*NEEDS)
def test_every_architecture_has_a_test():
    registered = registered_architectures()
    assert "LlamaForCausalLM" in registered, "the release's registry was not found"
    tested = {entry.class_name for entry in (*ARCHITECTURES.values(), *FAMILIES.values())}
    if untested := registered - tested:
        not_testable(f"this release has architectures with no test: {', '.join(sorted(untested))}")


if LIKE:

    @pytest.mark.needs(*NEEDS)
    def test_the_look_alike_lacks_nothing(engines):
        closest = next((setup for setup in IN_FP8 if setup.name == "like-fp8"), LIKE[0])
        model = engines.model(closest.model)
        if model.architecture not in registered_architectures():
            not_testable(f"{model.name} is a {model.architecture}, which this release lacks")
        if model.left_out:
            not_testable(f"{model.name} has parts with no test: {' and '.join(model.left_out)}")
