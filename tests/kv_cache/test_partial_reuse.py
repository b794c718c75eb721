"""The switches that decide whether part of a block may be reused, on PyTorch's manager alone."""

import pytest

from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.kv_manager import stats_after

pytestmark = [pytest.mark.private_api, pytest.mark.needs("llm-pytorch", "kv-tree")]

# In blocks of 4, the second request has all of the first one's first block, and half of the next.
CASES = [(range(1, 10), None), ([1, 2, 3, 4, 5, 6, 70, 80, 90], None)]


@pytest.mark.parametrize(
    "switches",
    [["enable_partial_reuse"], ["enable_partial_reuse", "copy_on_partial_reuse"]],
    ids=["its-switch", "both-switches"],
)
def test_partial_reuse_can_be_turned_off(switches):
    assert_happened(stats_after(CASES).reused_blocks == 2, "by default half a block is reused")
    reused = stats_after(CASES, **dict.fromkeys(switches, False)).reused_blocks
    if reused != 1:
        signature = "option-ignored" if reused == 2 else "wrong-reuse"
        fail(signature, f"{reused} blocks were reused, and one matches in full")
