"""A checkpoint in bfloat16, which most teams serve, takes other kernels than float16 does."""

import pytest

from fixtures.setups.llm import bfloat16
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

pytestmark = on(bfloat16)


@pytest.mark.about("graphs")
def test_a_batch_that_drains_unevenly(client, oracle):
    lengths = (1, BLOCK - 1, BLOCK, BLOCK + 1, 50, 9)
    requests = [Request(prompt(oracle.model, n, seed=0), 12 + n % 13) for n in lengths]
    client.steps()
    oracle.assert_answers(requests, client.generate(requests))
    assert_shared_a_step(client.steps(), 2)


@pytest.mark.about("chunks", "reuse")
def test_a_prompt_in_chunks_and_then_from_the_cache(client, oracle):
    requests = [Request(prompt(oracle.model, 9 * BLOCK + 3, seed=1), 48)]
    oracle.assert_answers(requests, client.generate(requests))
    before = client.steps()[-1].reused_blocks
    oracle.assert_answers(requests, client.generate(requests))
    assert_happened(client.steps()[-1].reused_blocks - before >= 9, "the blocks are reused")


def test_samples(client, oracle):
    requests = [Request(prompt(oracle.model, 20, seed=2), 12, n=3, sampling={"top_k": 4})]
    oracle.assert_answers(requests, client.generate(requests))


def test_log_probabilities(client, oracle):
    requests = [Request(prompt(oracle.model, 20, seed=3), 12, log_probs=True)]
    oracle.assert_answers(requests, client.generate(requests))
