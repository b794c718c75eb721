"""Medusa through the Python runtime equals greedy decoding of its base model."""

import pytest
from tensorrt_llm import runtime

from fixtures.medusa import (
    DEPTH,
    MAX_TOKENS,
    TREE_63,
    TREES,
    image_case,
    image_cases,
    padded_table,
    text_cases,
)
from fixtures.python_runtime import DEVICE, int32, replies_of
from fixtures.setups import on, setup_for
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import assert_drafts_accepted_and_rejected

each_batch_size = pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)


@setup_for("runner", "medusa", "medusa")
def medusa():
    return {"medusa_choices": TREE_63}


@setup_for("runner", "medusa-table", "medusa", "prompt-table")
def medusa_table():
    return {"medusa_choices": TREE_63}


@setup_for("runner", "medusa-table-padded", "medusa", "prompt-table", "engine-graph")
def medusa_table_padded():
    return {"medusa_choices": TREE_63}


@setup_for("runner", "llama-table", "prompt-table", model="tiny-llama")
def llama_table():
    return {}


def assert_generates_greedily(runner, oracle, cases, choices):
    tables = {}
    if cases[0].table is not None:
        tasks = ",".join(map(str, range(len(cases))))
        tables = {"prompt_table": padded_table(cases), "prompt_tasks": tasks}
    outputs = runner.generate(
        [int32(case.prompt) for case in cases],
        medusa_choices=choices,  # from_dir only checks them
        max_new_tokens=MAX_TOKENS,
        end_id=oracle.model.end_id,
        pad_id=oracle.model.end_id,
        return_dict=True,
        output_sequence_lengths=True,
        **tables,
    )
    assert_all_greedy(oracle, cases, outputs, drafts=choices is not None)


def assert_decodes_greedily(session, oracle, batch, tasks):
    cases = image_cases(oracle.model, batch)
    table, lengths = padded_table(cases), [len(case.prompt) for case in cases]
    session.setup(batch, max(lengths), MAX_TOKENS, medusa_choices=TREE_63)
    outputs = session.decode(
        int32([token for case in cases for token in case.prompt]).to(DEVICE),
        int32(lengths).to(DEVICE),
        runtime.SamplingConfig(end_id=oracle.model.end_id, pad_id=oracle.model.end_id),
        prompt_embedding_table=table.flatten(0, 1).to(DEVICE),
        tasks=int32(tasks).to(DEVICE),
        prompt_vocab_size=int32([table.shape[1]]).to(DEVICE),
        output_sequence_lengths=True,
        return_dict=True,
    )
    assert_all_greedy(oracle, cases, outputs, drafts=True)


def assert_all_greedy(oracle, cases, outputs, *, drafts):
    replies = replies_of(outputs, [case.prompt for case in cases])
    outputs = [assert_complete(reply, MAX_TOKENS)[0] for reply in replies]
    for case, output in zip(cases, outputs, strict=True):
        oracle.assert_greedy(case.prompt, output, case.table)
    if drafts:
        assert_drafts_accepted_and_rejected(outputs, DEPTH)


@each_batch_size
@on(medusa, medusa_table)
def test_medusa(runner, oracle, batch):
    """No request has a table. On `medusa_table`, the engine is merely built to take one."""
    assert_generates_greedily(runner, oracle, text_cases(oracle.model, batch), TREE_63)


@pytest.mark.parametrize("tree", ["chain", "bushy"])
@on(medusa)
def test_other_trees(runner, oracle, tree):
    assert_generates_greedily(runner, oracle, text_cases(oracle.model, 2), TREES[tree])


@each_batch_size
@on(medusa_table)
def test_medusa_with_prompt_tables(runner, oracle, batch):
    assert_generates_greedily(runner, oracle, image_cases(oracle.model, batch), TREE_63)


@each_batch_size
@on(llama_table)
def test_prompt_tables_without_medusa(runner, oracle, batch):
    assert_generates_greedily(runner, oracle, image_cases(oracle.model, batch), choices=None)


@on(llama_table)
def test_a_new_table_every_call(runner, oracle):
    """A race made one call in twenty wrong: https://github.com/NVIDIA/TensorRT-LLM/issues/6425"""
    for seed in range(20):
        cases = [image_case(oracle.model, rows, seed) for rows in (32, 16)]
        assert_generates_greedily(runner, oracle, cases, choices=None)


@each_batch_size
@on(medusa_table)
def test_generation_session_with_prompt_tables(runner, oracle, batch):
    """As a multimodal model calls it: one table, padded to the most patches, and a task each."""
    assert_decodes_greedily(runner.session, oracle, batch, tasks=list(range(batch)))


@pytest.mark.needs("engine-graph")
@pytest.mark.parametrize("batch", [2, 4], ids="{}-requests".format)
@on(medusa_table)
def test_workaround_of_a_task_for_every_draft(runner, oracle, batch):
    """The context reads the first task of each request. Later steps need only the right count."""
    tasks = list(range(batch)) + [0] * (batch * len(TREE_63))
    assert_decodes_greedily(runner.session, oracle, batch, tasks)


@each_batch_size
@on(medusa_table_padded)
def test_workaround_of_an_engine_with_padded_inputs(runner, oracle, batch):
    """The tasks are then [batch, 1], and so broadcast over each request's drafts."""
    assert_generates_greedily(runner, oracle, image_cases(oracle.model, batch), TREE_63)
