"""`from tensorrt_llm import LLM`, with this release's own backend, sampler, reuse and overlap."""

from fixtures.llama import HOT, MAX_TOKENS
from fixtures.llm import defaults, generate, params
from fixtures.setups import on
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.models.inputs import prompt

pytestmark = on(defaults)


def test_greedy(llm, oracle):
    """Twice, since by default the second time may come from cached blocks."""
    prompts = [prompt(oracle.model, length, seed=0) for length in (9, 70, 33)]
    for _ in range(2):
        replies = generate(llm, prompts, params(oracle.model, MAX_TOKENS))
        for tokens, reply in zip(prompts, replies, strict=True):
            oracle.assert_greedy(tokens, assert_complete(reply, MAX_TOKENS)[0])


def test_hot_outputs_differ(llm, model):
    (reply,) = generate(llm, [prompt(model, 12, seed=0)], params(model, MAX_TOKENS, n=4, **HOT))
    assert_all_different(assert_complete(reply, MAX_TOKENS, 4))
