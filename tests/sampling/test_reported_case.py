"""https://github.com/NVIDIA/TensorRT-LLM/issues/6204, in upstream's own calls from start to end."""

import pytest
from tensorrt_llm import LLM, SamplingParams
from tensorrt_llm.llmapi import KvCacheConfig

from fixtures.setups.reported import sampling_report
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.usefixtures("logged_calls")


@on(sampling_report)
def test_two_samples_of_one_prompt(engine, oracle, assert_no_error):
    """The scheduler did not know of the second sample. Its loop died, and the caller hung."""
    prompt = [11, 12, 13, 14, 15]
    with LLM(
        model=engine.decoder,
        skip_tokenizer_init=True,
        max_batch_size=4,
        max_seq_len=512,
        kv_cache_config=KvCacheConfig(max_tokens=1024, enable_block_reuse=False),
    ) as llm:
        sampling = SamplingParams(n=2, top_k=4, max_tokens=16, end_id=0, ignore_eos=True)
        with assert_no_error("unschedulable", "kv-leaf"):
            (result,) = llm.generate([prompt], sampling, use_tqdm=False)

    assert [(each.index, len(each.token_ids)) for each in result.outputs] == [(0, 16), (1, 16)]
    for each in result.outputs:
        oracle.assert_sampled(prompt, Output(each.index, list(each.token_ids)), top_k=4)
