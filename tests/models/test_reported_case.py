"""https://github.com/NVIDIA/TensorRT-LLM/pull/5415: Qwen3 with n = 32, under sustained load.

Now and then it ended in `Assertion failed: isLeaf()`, when the KV cache evicted a block that still
had children. This load is not known to reach that. tests/kv_cache/test_leaf.py has one that does.
"""

import pytest

from fixtures.setups.architectures import qwen3
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.kv_cache import KvClient, assert_gives_blocks_back
from trtllm_gate.testkit.setups import on


@pytest.mark.needs("llm-kv-events")
@on(qwen3)
def test_n32_under_sustained_load(client, oracle, assert_no_error):
    """Requests with one system prompt always wait in the queue, and turn the pool over and over."""
    system = prompt(oracle.model, 40, seed=0)
    prompts = [system + prompt(oracle.model, 15 + 3 * seed, seed) for seed in range(8)]
    with assert_no_error("kv-leaf"), assert_gives_blocks_back(client) as before:
        kv = KvClient(client, oracle)
        kv.sample(prompts, max_tokens=40, n=32)
        steps = client.steps()
        tally = kv.assert_sound_events()
    assert_happened(max(step.generating for step in steps) >= 32, "32 samples share a step")
    allocated = steps[-1].allocated_blocks - before.allocated_blocks
    assert_happened(allocated > 3 * before.max_blocks, "the pool is turned over several times")
    assert_happened(tally.removed, "blocks are evicted from the tree of reusable ones")
