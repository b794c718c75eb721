"""Medusa and prompt tables through `ModelRunnerCpp` equal greedy decoding of the base model."""

import pytest

from fixtures.setups.runner_cpp import llama_table, medusa, medusa_table
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_shared_a_step
from trtllm_gate.testkit.scenarios.medusa import (
    MAX_TOKENS,
    assert_all_greedy,
    image_requests,
    text_requests,
)
from trtllm_gate.testkit.setups import on

each_batch_size = pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)


def assert_greedy_together(client, oracle, requests):
    """The requests share a step, and each gets the base model's tokens. Gives the steps."""
    client.steps()
    assert_all_greedy(oracle, requests, client.generate(requests))
    steps = client.steps()
    assert_shared_a_step(steps, len(requests))
    return steps


def assert_drafts_saved_steps(steps):
    """The runner does not say how many drafts were accepted, but its Executor counts steps."""
    generating = [step for step in steps if step.generating]
    assert_happened(len(generating) < 0.8 * MAX_TOKENS, "drafts are accepted")


@each_batch_size
@on(medusa, medusa_table)
def test_medusa(client, oracle, batch):
    """No request has a table. On `medusa_table`, the engine is merely built to take one."""
    steps = assert_greedy_together(client, oracle, text_requests(oracle.model, batch))
    assert_drafts_saved_steps(steps)


@each_batch_size
@on(medusa_table)
def test_medusa_with_prompt_tables(client, oracle, assert_no_error, batch):
    with assert_no_error("broadcast", "slice"):
        steps = assert_greedy_together(client, oracle, image_requests(oracle.model, batch))
    assert_drafts_saved_steps(steps)


@each_batch_size
@on(llama_table)
def test_prompt_tables_without_medusa(client, oracle, batch):
    """`prompt_tasks` picks each request's table out of one tensor."""
    assert_greedy_together(client, oracle, image_requests(oracle.model, batch))


@on(medusa)
def test_a_stream_with_drafts(client, oracle):
    requests = text_requests(oracle.model, 2, streaming=True)
    assert_drafts_saved_steps(assert_greedy_together(client, oracle, requests))
