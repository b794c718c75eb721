"""The release takes a service's flags and options, and starts with them."""

from fixtures.setups.services import COMMANDS, REPLAYING, deployment_of
from trtllm_gate.testkit.checks.acceptance import accepted
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.testkit.setups import on


@on(*COMMANDS)
def test_the_release_takes_the_command(service, engine):
    """It needs no start, so it has an answer even where the service cannot be tested."""
    accepted(deployment_of(service), engine.decoder)


@on(*REPLAYING.values())
def test_it_serves_a_model_like_the_services(client, engine):
    if lacking := " and ".join(engine.model.left_out):
        not_testable(f"a tiny model like yours lacks {lacking}")
    assert_outputs(client.ask(Request([5, 6, 7], max_tokens=2)))
