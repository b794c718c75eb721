"""A batch that is padded to the size of a CUDA graph gives the tokens that it would give without.

Copies of one dummy request fill the spare rows. It takes its blocks from the pool, and keeps them.
"""

from dataclasses import replace

import pytest

from fixtures.setups.beams import python_beams
from fixtures.setups.eagle3 import eagle3
from fixtures.setups.llm import bfloat16, padded_small_pool
from trtllm_gate.testkit.checks.scenario import (
    assert_happened,
    assert_shared_a_step,
    assert_well_timed,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios import beams
from trtllm_gate.testkit.scenarios.kv_cache import PROBE, has_a_padded_step, idle_step
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

pytestmark = [pytest.mark.needs("graph-padding"), pytest.mark.about("graphs")]


def assert_right_when_padded(client, oracle, probe=PROBE, **fields):
    """Five requests get the right tokens, and some step of theirs is padded.

    The batch drains from four requests to one, and a fifth takes over a slot on the way.
    """
    requests = [
        replace(probe, prompt=prompt(oracle.model, 20 + i, seed=4853), max_tokens=length, **fields)
        for i, length in enumerate((36, 12, 60, 24, 8))
    ]
    client.steps()
    oracle.assert_answers(requests, client.generate(requests))
    assert_well_timed(has_a_padded_step(client.steps()), "a step has fewer requests than its graph")
    assert_happened(idle_step(client, probe).used_blocks, "the dummy request keeps a block")


@on(bfloat16)
def test_tokens_and_log_probs(client, oracle):
    assert_right_when_padded(client, oracle, log_probs=True)


@on(eagle3)
def test_drafts(client, oracle):
    assert_right_when_padded(client, oracle)


@on(python_beams)
def test_beams(client, oracle):
    assert_right_when_padded(client, oracle, beams.PROBE)


@on(padded_small_pool)
def test_the_first_padded_step_in_a_pool_that_is_all_promised(client, oracle):
    """Three requests start in 7 blocks each and end in 8, which leaves none for the dummy."""
    requests = [Request(prompt(oracle.model, 7 * BLOCK - 28, seed), 56) for seed in range(3)]
    oracle.assert_answers(requests, client.generate(requests))
    assert_shared_a_step(client.steps(), 2)  # a release that counts the dummy admits only two
