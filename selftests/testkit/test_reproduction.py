"""What a failure prints can be pasted: upstream's names, and only what was changed."""

import numpy as np
import pytest

from trtllm_gate.simulator.api.options import ExecutorConfig, KvCacheConfig, SchedulerConfig
from trtllm_gate.simulator.dialects import CapacitySchedulerPolicy
from trtllm_gate.testkit import reproduction
from trtllm_gate.testkit.reproduction import describe


@pytest.fixture(autouse=True)
def no_calls():
    reproduction.forget()


def test_a_configuration_shows_only_what_differs_from_the_default():
    scheduler = SchedulerConfig(CapacitySchedulerPolicy.MAX_UTILIZATION)
    cache = KvCacheConfig(enable_block_reuse=False, enable_partial_reuse=True)
    assert describe(ExecutorConfig(kv_cache_config=cache, scheduler_config=scheduler)) == (
        "ExecutorConfig(kv_cache_config=KvCacheConfig(enable_block_reuse=False), scheduler_config="
        "SchedulerConfig(capacity_scheduler_policy=CapacitySchedulerPolicy.MAX_UTILIZATION))"
    )


def test_a_getter_that_refuses_is_left_out():
    class Response:
        request_id = 3

        def __init__(self, required):
            pass

        @property
        def result(self):
            raise RuntimeError("Cannot get the result for a response with an error")

    assert describe(Response(1)) == "Response(request_id=3)"


def test_tensors_and_long_prompts_are_given_by_their_size():
    assert describe({"mel": np.zeros((10, 80), "f2")}) == "{'mel': <float16 of shape [10, 80]>}"
    assert describe(list(range(500))) == "[0, 1, 2, 3, 4, 5, 6, 7, ... 500 in all]"


def test_the_latest_calls_are_kept_and_the_cut_is_shown():
    reproduction.note("llm.generate({})", "{braces}")
    assert reproduction.calls() == "llm.generate('{braces}')"
    for number in range(30):
        reproduction.note("llm.generate({})", [number] * 150)
    first, *_, last = reproduction.calls().splitlines()
    assert "left out" in first
    assert last == f"llm.generate({[29] * 150})"
    assert len(reproduction.calls()) < reproduction.MOST_CHARACTERS + 100
