"""A router that mirrors the cache from its events is told of every block that is dropped.

https://github.com/NVIDIA/TensorRT-LLM/pull/16335
"""

import pytest

from fixtures.setups.executor import whole_blocks
from fixtures.setups.llm import whole_block_events
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.kv_events import Removed, Stored
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.kv_cache import idle_step
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

FILLER_BLOCKS = 8


def mirror(events):
    """The parent of each full block that these events leave in the cache, by its hash."""
    parents = {}
    for event in events:
        if isinstance(event, Stored):
            parent = event.parent
            for block, tokens in event.chain:
                if len(tokens) == BLOCK:
                    parents[block] = parent
                parent = block
        elif isinstance(event, Removed):
            for block in event.hashes:
                parents.pop(block, None)
    return parents


def turn_the_pool_over(client, model):
    """Send new prompts, of twice as many blocks as the pool has."""
    for seed in range(2 * idle_step(client).max_blocks // FILLER_BLOCKS):
        client.ask(Request(prompt(model, FILLER_BLOCKS * BLOCK, seed=7100 + seed), 1))


@on(whole_blocks, whole_block_events)
@pytest.mark.needs("kv-tree")
def test_blocks_below_an_evicted_ancestor_are_reported(client, oracle):
    """Two requests write the same text, each into blocks of its own, and the short one ends first.

    Its blocks become the ancestors of the long one's last blocks, and are the older ones to evict.
    """
    earlier = len(client.events())
    tokens = prompt(oracle.model, 9, seed=7000)
    requests = [Request(tokens, 2 * BLOCK), Request(tokens, 5 * BLOCK)]
    replies = client.generate(requests)
    oracle.unrecorded().assert_answers(requests, replies)
    short, long = (reply.outputs[0].tokens for reply in replies)
    assert_happened(short[:BLOCK] == long[:BLOCK], "two requests write the same first block")
    stored = mirror(client.events()[earlier:])
    assert_happened(len(stored) >= 5, "the long request's blocks are stored")

    turn_the_pool_over(client, oracle.model)

    if left := stored.keys() & mirror(client.events()[earlier:]).keys():
        fail("kv-not-removed", f"{len(left)} of {len(stored)} old blocks got no `removed` event")
