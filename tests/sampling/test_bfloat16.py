"""A checkpoint in bfloat16, which most teams serve, takes other kernels than float16 does."""

from fixtures.llm import BLOCK, CHUNKED, llm_cache
from fixtures.setups import on, setup_for
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_shared_a_step
from trtllm_gate.testkit.client import TextRequest
from trtllm_gate.testkit.models.inputs import prompt


@setup_for("llm", None, "llm-pytorch", "bfloat16", model="bfloat16-llama")
def bfloat16():
    """With CUDA graphs and the autotuner, as by default. 1.0's default sampler does not sample."""
    return {
        "max_batch_size": 4,
        "max_seq_len": 512,
        "kv_cache_config": llm_cache(80 * BLOCK),
        "enable_iter_perf_stats": True,
        **CHUNKED,
        **compat.pytorch_options(enable_trtllm_sampler=True),
    }


pytestmark = on(bfloat16)


def test_a_batch_that_drains_unevenly(client, oracle):
    lengths = (1, BLOCK - 1, BLOCK, BLOCK + 1, 50, 9)
    requests = [TextRequest(prompt(oracle.model, n, seed=0), 12 + n % 13) for n in lengths]
    client.steps()
    oracle.assert_answers(requests, client.generate(requests))
    assert_shared_a_step(client.steps(), 2)


def test_a_prompt_in_chunks_and_then_from_the_cache(client, oracle):
    requests = [TextRequest(prompt(oracle.model, 9 * BLOCK + 3, seed=1), 12)]
    oracle.assert_answers(requests, client.generate(requests))
    before = client.steps()[-1].reused_blocks
    oracle.assert_answers(requests, client.generate(requests))
    assert_happened(client.steps()[-1].reused_blocks - before >= 9, "the blocks are reused")


def test_samples(client, oracle):
    requests = [TextRequest(prompt(oracle.model, 20, seed=2), 12, n=3, sampling={"top_k": 4})]
    oracle.assert_answers(requests, client.generate(requests))


def test_log_probabilities(client, oracle):
    requests = [TextRequest(prompt(oracle.model, 20, seed=3), 12, log_probs=True)]
    oracle.assert_answers(requests, client.generate(requests))
