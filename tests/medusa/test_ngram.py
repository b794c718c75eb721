"""NGram speculation, the nearest thing to Medusa on PyTorch, equals plain greedy decoding."""

import pytest
from tensorrt_llm import SamplingParams, llmapi

from fixtures.llm import llm_cache, reply_of
from fixtures.medusa import MAX_TOKENS
from fixtures.setups import on, setup_for
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import assert_drafts_accepted_and_rejected
from trtllm_gate.testkit.models.inputs import prompt

DRAFT_LENGTH = 4


@setup_for("llm", None, "ngram", model="tiny-llama")
def ngram():
    """1.0 can't draft with the overlap scheduler, nor with its C++ sampler."""
    speculation = llmapi.NGramDecodingConfig(max_draft_len=DRAFT_LENGTH, max_matching_ngram_size=2)
    return {
        "speculative_config": speculation,
        "disable_overlap_scheduler": True,
        "max_batch_size": 4,
        "kv_cache_config": llm_cache(enable_block_reuse=False),
        **compat.pytorch_options(cuda_graph_config=None, enable_autotuner=False),
    }


def assert_streams_greedily(llm, oracle, prompts, max_tokens):
    """The end id is a real one, since 1.0 pads drafts with it. Each response is one step."""
    sampling = SamplingParams(max_tokens=max_tokens, end_id=oracle.model.end_id)
    results = [llm.generate_async(tokens, sampling, streaming=True) for tokens in prompts]
    outputs = []
    for tokens, result in zip(prompts, results, strict=True):
        steps = sum(1 for _ in result)
        (output,) = assert_complete(reply_of(result), max_tokens)
        output.steps = steps
        oracle.assert_greedy(tokens, output)
        outputs.append(output)
    return outputs


@pytest.mark.parametrize("batch", [1, 2, 4], ids="batch{}".format)
@on(ngram)
def test_ngram(llm, oracle, batch):
    """Drafts come from earlier requests too. Asked again, a prompt finds its own first tokens.

    Those drafts are right. The ones that follow come from other contexts, and most are wrong.
    """
    prompts = [prompt(oracle.model, 150 + 7 * number, seed=batch) for number in range(batch)]
    assert_streams_greedily(llm, oracle, prompts, MAX_TOKENS // 2)
    outputs = assert_streams_greedily(llm, oracle, prompts, MAX_TOKENS)
    assert_drafts_accepted_and_rejected(outputs, DRAFT_LENGTH)
