"""An output ends at each end token that the model's generation_config.json names."""

import pytest

from fixtures.setups.llm import bfloat16
from trtllm_gate.testkit.checks.outputs import assert_finish, assert_outputs, assert_stops_at
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.tokenizer import END_ID, TURN_ID
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.option_cases import bias_for
from trtllm_gate.testkit.scenarios.text import sentence
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize("stops", [None, [5]], ids=["alone", "beside-a-stop-token"])
@pytest.mark.parametrize("end_id", [END_ID, TURN_ID], ids=["first", "second"])
@on(bfloat16)
def test_it_ends_at_each(client, model, end_id, stops):
    sampling = {"stop_token_ids": stops and list(stops)}  # upstream adds to the list
    request = Request(sentence(0), 6, bias=bias_for(model, {end_id: 100}), sampling=sampling)
    (output,) = assert_outputs(client.ask(request))
    if output.tokens == [end_id] * 6:
        fail("end-id-ignored", f"the output goes on after the end token {end_id}")
    assert_stops_at(output, [], last=[end_id])
    assert_finish([output], "stop")
