"""The same few scenarios on a tiny model of each architecture, with its logits held to the oracle.

src/trtllm_gate/testkit/models/architectures.yaml is the table. A window is 64 tokens here.
"""

from itertools import pairwise

from fixtures.setups.architectures import (
    BATCH,
    EVERY_ARCHITECTURE,
    IN_FP8,
    TOKENS_IN_A_STEP,
    WITH_ITS_TOKENIZER,
)
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.scenario import (
    assert_happened,
    assert_joined_a_batch,
    assert_well_timed,
)
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.like.shrinking import WINDOW
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import latest_step
from trtllm_gate.testkit.scenarios.text import sentence
from trtllm_gate.testkit.scenarios.values import TOP_K
from trtllm_gate.testkit.setups import on


def ask_for_logits(client, oracle, prompts, lengths):
    requests = [Request(*each, logits=True) for each in zip(prompts, lengths, strict=True)]
    oracle.assert_answers(requests, client.generate(requests))


def assert_has_feature(happened, model, feature):
    """On some GPUs a release turns a feature off for latent attention, with only a warning."""
    if not happened and "kv_lora_rank" in model.config:
        unsupported(f"this release has no {feature} for latent attention on this GPU")
    assert_happened(happened, f"there is {feature}")


@on(*EVERY_ARCHITECTURE, *IN_FP8)
def test_one_request(client, oracle):
    ask_for_logits(client, oracle, [prompt(oracle.model, 23, seed=0)], [24])


@on(*EVERY_ARCHITECTURE, *IN_FP8)
def test_mixed_batch(client, oracle):
    """More requests than a batch holds, which end at different times. All stay within a window."""
    seeds = range(BATCH + 6)
    prompts = [prompt(oracle.model, 1 + seed % 29, seed) for seed in seeds]
    client.steps()
    ask_for_logits(client, oracle.unrecorded(), prompts, [12 + seed % 17 for seed in seeds])
    assert_joined_a_batch(client.steps())


@on(*EVERY_ARCHITECTURE)
def test_beyond_the_window(client, oracle):
    """One sequence outgrows the window as it generates, and the other's prompt has already."""
    lengths = WINDOW - 9, 2 * WINDOW + 21
    ask_for_logits(
        client, oracle, [prompt(oracle.model, each, seed=1) for each in lengths], [40] * 2
    )


@on(*EVERY_ARCHITECTURE)
def test_chunks(client, oracle, earlier_tries):
    """Each prompt fits in a step, and no two do. So a release that cannot cut one still answers."""
    length, offset = TOKENS_IN_A_STEP * 2 // 3, 100 * earlier_tries()
    prompts = [prompt(oracle.model, length + seed, seed + offset) for seed in range(2, 8)]
    client.steps()
    ask_for_logits(client, oracle, prompts, [6] * len(prompts))
    starts = [step.starting for step in client.steps()]
    back_to_back = any(first and second for first, second in pairwise(starts))
    assert_well_timed(back_to_back, "a prompt waits for the one before it")
    assert_has_feature(sum(starts) > len(prompts), oracle.model, "chunked prefill")


@on(*EVERY_ARCHITECTURE)
def test_reuse(client, oracle):
    """Later prompts begin as the first does, which is longer than the window."""
    first = prompt(oracle.model, 2 * WINDOW + 11, seed=8)
    ask_for_logits(client, oracle, [first], [4])
    before = latest_step(client).reused_blocks
    prompts = [
        first[:shared] + prompt(oracle.model, 7, shared) for shared in (WINDOW + 5, len(first))
    ]
    ask_for_logits(client, oracle, prompts, [10] * 2)
    assert_has_feature(latest_step(client).reused_blocks > before, oracle.model, "block reuse")


@on(*EVERY_ARCHITECTURE)
def test_several_samples(client, oracle):
    request = Request(prompt(oracle.model, 35, seed=9), 20, n=4, sampling=TOP_K)
    reply = client.ask(request)
    oracle.assert_answers([request], [reply])
    assert_happened(len({tuple(each.tokens) for each in reply.outputs}) > 1, "the samples differ")


@on(*WITH_ITS_TOKENIZER)
def test_text_with_the_models_own_tokenizer(client, oracle, tokenizer):
    """Only with --llm-like. The other tests have a small vocabulary, which keeps them quick."""
    for text in map(sentence, range(4)):
        (output,) = assert_outputs(reply := client.ask(Request(text, 12)))
        tokens = tokenizer.encode(text)
        assert list(reply.result.prompt_token_ids) == tokens
        oracle.assert_greedy(tokens, output)
        assert_text(reply.result.outputs[0].text, tokenizer.decode(output.tokens))
