"""Medusa through the Executor equals greedy decoding of its base model."""

import pytest

from fixtures.executor import generate
from fixtures.medusa import (
    DEPTH,
    MAX_TOKENS,
    TREE_63,
    executor_config,
    image_cases,
    llama_table,
    medusa,
    medusa_table,
    text_cases,
)
from fixtures.setups import on, setup_for
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_shared_a_step,
)

each_batch_size = pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)


@setup_for("executor", "qwen2-medusa", "medusa")
def qwen2_medusa():
    return executor_config(TREE_63, enable_block_reuse=False)


def assert_all_greedy(executor, oracle, cases):
    replies, steps = generate(executor, [case.request() for case in cases])
    outputs = [assert_complete(reply, MAX_TOKENS)[0] for reply in replies]
    for case, output in zip(cases, outputs, strict=True):
        oracle.assert_greedy(case.prompt, output, case.table)
    assert_shared_a_step(steps, len(cases))
    return outputs


@each_batch_size
@on(medusa, medusa_table, qwen2_medusa)
def test_medusa(executor, oracle, batch):
    """No request has a table. On `medusa_table`, the engine is merely built to take one."""
    outputs = assert_all_greedy(executor, oracle, text_cases(oracle.model, batch))
    assert_drafts_accepted_and_rejected(outputs, DEPTH)


@each_batch_size
@on(medusa_table)
def test_medusa_with_prompt_tables(executor, oracle, batch):
    outputs = assert_all_greedy(executor, oracle, image_cases(oracle.model, batch))
    assert_drafts_accepted_and_rejected(outputs, DEPTH)


@each_batch_size
@on(llama_table)
def test_prompt_tables_without_medusa(executor, oracle, batch):
    assert_all_greedy(executor, oracle, image_cases(oracle.model, batch))


@on(llama_table, medusa_table)
def test_requests_with_and_without_a_table_in_one_batch(executor, oracle):
    text, image = text_cases(oracle.model, 2), image_cases(oracle.model, 2)
    assert_all_greedy(executor, oracle, [text[0], image[0], text[1], image[1]])
