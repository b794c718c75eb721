"""The runtime's answers do not depend on how busy the GPU is.

With the overlap scheduler, the host prepares a step while the GPU still works on the one before.
If the GPU is late, the host may overwrite a buffer that the GPU has yet to read:
https://github.com/NVIDIA/TensorRT-LLM/pull/15546
"""

from functools import partial

import pytest
import torch

from fixtures.setups.llm import defaults
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail, failure_of, not_testable
from trtllm_gate.testkit.scenarios.busy_gpu import busy_gpu
from trtllm_gate.testkit.setups import on

BATCHES = 60
LENGTHS = (8, 3, 8)  # when the second request ends, the third moves to another row of the batch


@pytest.fixture(autouse=True)
def _real_gpu():
    if not torch.cuda.is_available():
        not_testable("races between the host and the GPU")


def batches(model, seed):
    """Each call has new prompts, so that the runtime computes them."""
    for number in range(seed * BATCHES, (seed + 1) * BATCHES):
        prompts = (prompt(model, 6 + row, 500_000 + 3 * number + row) for row in range(3))
        yield list(map(Request, prompts, LENGTHS))


@pytest.mark.alone
@pytest.mark.needs("llm-pytorch")
@on(defaults)
def test_beside_a_process_that_keeps_the_gpu_busy(client, oracle, gate):
    judge = oracle.unrecorded().assert_answers
    for requests in batches(oracle.model, seed=0):  # what is wrong on a quiet GPU is no race
        judge(requests, client.generate(requests))

    with busy_gpu(gate.clean_env):
        answered = [(each, client.generate(each)) for each in batches(oracle.model, seed=1)]

    failures = list(filter(None, (failure_of(partial(judge, *pair)) for pair in answered)))
    for failure in failures:
        if failure.signature != "wrong-token":
            raise failure
    if failures:
        count = f"{len(failures)} of {BATCHES} batches"
        fail("race", f"{count} were wrong on a busy GPU, and none on a quiet one: {failures[0]}")
