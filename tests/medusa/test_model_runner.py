"""Medusa through the Python runtime equals greedy decoding of its base model."""

import pytest

from fixtures.setups.python_runtime import llama_table, medusa, medusa_table, medusa_table_padded
from trtllm_gate.testkit.checks.scenario import assert_drafts_accepted_and_rejected
from trtllm_gate.testkit.scenarios.medusa import (
    DEPTH,
    TREE_63,
    TREES,
    assert_all_greedy,
    image_request,
    image_requests,
    text_requests,
)
from trtllm_gate.testkit.setups import on

each_batch_size = pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)


def assert_drafts_greedily(oracle, requests, replies):
    assert_drafts_accepted_and_rejected(assert_all_greedy(oracle, requests, replies), DEPTH)


def assert_generates_greedily(client, oracle, requests):
    assert_drafts_greedily(oracle, requests, client.generate(requests))


def assert_decodes_greedily(client, oracle, batch, tasks):
    requests = image_requests(oracle.model, batch)
    assert_drafts_greedily(oracle, requests, client.decode_with_tasks(requests, tasks))


@each_batch_size
@on(medusa, medusa_table)
def test_medusa(client, oracle, batch):
    """No request has a table. On `medusa_table`, the engine is merely built to take one."""
    assert_generates_greedily(client, oracle, text_requests(oracle.model, batch))


@pytest.mark.parametrize("tree", ["chain", "bushy"])
@on(medusa)
def test_other_trees(client, oracle, tree):
    requests = text_requests(oracle.model, 2, options={"medusa_choices": TREES[tree]})
    assert_generates_greedily(client, oracle, requests)


@each_batch_size
@on(medusa_table)
def test_medusa_with_prompt_tables(client, oracle, assert_no_error, batch):
    with assert_no_error("broadcast", "slice"):
        assert_generates_greedily(client, oracle, image_requests(oracle.model, batch))


@each_batch_size
@on(llama_table)
def test_prompt_tables_without_medusa(client, oracle, batch):
    requests = image_requests(oracle.model, batch)
    assert_all_greedy(oracle, requests, client.generate(requests))


@on(llama_table)
def test_a_new_table_every_call(client, oracle):
    """A race made one call in twenty wrong: https://github.com/NVIDIA/TensorRT-LLM/issues/6425"""
    for seed in range(20):
        requests = [image_request(oracle.model, rows, seed) for rows in (32, 16)]
        assert_all_greedy(oracle, requests, client.generate(requests))


@each_batch_size
@on(medusa_table)
def test_generation_session_with_prompt_tables(client, oracle, assert_no_error, batch):
    """As a multimodal model calls it: one table, padded to the most patches, and a task each."""
    with assert_no_error("broadcast", "slice"):
        assert_decodes_greedily(client, oracle, batch, tasks=list(range(batch)))


@pytest.mark.needs("engine-graph")
@pytest.mark.parametrize("batch", [2, 4], ids="{}-requests".format)
@on(medusa_table)
def test_workaround_of_a_task_for_every_draft(client, oracle, batch):
    """The context reads the first task of each request. Later steps need only the right count."""
    tasks = list(range(batch)) + [0] * (batch * len(TREE_63))
    assert_decodes_greedily(client, oracle, batch, tasks)


@each_batch_size
@on(medusa_table_padded)
def test_workaround_of_an_engine_with_padded_inputs(client, oracle, batch):
    """The tasks are then [batch, 1], and so broadcast over each request's drafts."""
    assert_generates_greedily(client, oracle, image_requests(oracle.model, batch))
