"""What a chat service relies on, as tests of its own that join the verdict."""

from pathlib import Path

import tensorrt_llm.bindings.executor as trtllm
from tensorrt_llm import SamplingParams
from tensorrt_llm.llmapi import KvCacheConfig

from trtllm_gate.testing import assert_complete, assert_refused, generate, on, setup_for

SYSTEM_PROMPT = list(range(10, 80))


@setup_for("executor", Path(__file__).with_name("chat.toml"))
def chat():
    cache = trtllm.KvCacheConfig(max_tokens=2048, enable_block_reuse=True)
    return trtllm.ExecutorConfig(kv_cache_config=cache)


def request(prompt):
    new_tokens_only = trtllm.OutputConfig(exclude_input_from_output=True)
    return trtllm.Request(prompt, max_tokens=12, output_config=new_tokens_only)


@on(chat)
def test_turns_that_share_a_system_prompt(executor, oracle):
    for question in ([200, 201, 202], [300, 301]):
        prompt = SYSTEM_PROMPT + question
        (reply,) = generate(executor, [request(prompt)])
        (output,) = assert_complete(reply, 12)
        oracle.assert_greedy(prompt, output)


@on(chat)
def test_an_overlong_conversation_is_refused(executor):
    (reply,) = generate(executor, [request(2 * SYSTEM_PROMPT)])
    assert_refused(reply)


@setup_for("llm")
def high_level():
    return {"kv_cache_config": KvCacheConfig(max_tokens=2048)}


@on(high_level)
def test_the_llm_class_gives_the_same_answers(llm, oracle):
    """It has no tokenizer here, so it must be told an end token."""
    sampling = SamplingParams(max_tokens=12, end_id=2, ignore_eos=True)
    (reply,) = generate(llm, [SYSTEM_PROMPT], sampling)
    oracle.assert_greedy(SYSTEM_PROMPT, assert_complete(reply, 12)[0])
