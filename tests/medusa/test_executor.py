"""Medusa through the Executor equals greedy decoding of its base model."""

import pytest

from fixtures.setups.medusa import llama_table, medusa, medusa_table, qwen2_medusa
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_shared_a_step,
)
from trtllm_gate.testkit.scenarios.medusa import (
    DEPTH,
    assert_all_greedy,
    image_requests,
    text_requests,
)
from trtllm_gate.testkit.setups import on

each_batch_size = pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)


def assert_greedy_together(client, oracle, requests):
    """The requests share a step, and each gets the base model's tokens. Gives the outputs."""
    client.steps()
    outputs = assert_all_greedy(oracle, requests, client.generate(requests))
    assert_shared_a_step(client.steps(), len(requests))
    return outputs


@each_batch_size
@on(medusa, medusa_table, qwen2_medusa)
def test_medusa(client, oracle, batch):
    """No request has a table. On `medusa_table`, the engine is merely built to take one."""
    outputs = assert_greedy_together(client, oracle, text_requests(oracle.model, batch))
    assert_drafts_accepted_and_rejected(outputs, DEPTH)


@each_batch_size
@on(medusa_table)
def test_medusa_with_prompt_tables(client, oracle, assert_no_error, batch):
    with assert_no_error("broadcast", "slice"):
        outputs = assert_greedy_together(client, oracle, image_requests(oracle.model, batch))
    assert_drafts_accepted_and_rejected(outputs, DEPTH)


@each_batch_size
@on(llama_table)
def test_prompt_tables_without_medusa(client, oracle, batch):
    assert_greedy_together(client, oracle, image_requests(oracle.model, batch))


@on(llama_table, medusa_table)
def test_requests_with_and_without_a_table_in_one_batch(client, oracle):
    text, image = text_requests(oracle.model, 2), image_requests(oracle.model, 2)
    assert_greedy_together(client, oracle, [text[0], image[0], text[1], image[1]])
