"""A request with a LoRA adapter gets the tokens of the model with that adapter merged in."""

import pytest

from fixtures.setups.lora import ON_GPU, ON_HOST, lora, lora_graphs, lora_ngram
from fixtures.setups.ngram import DRAFT_LENGTH
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_happened,
    assert_shared_a_step,
)
from trtllm_gate.testkit.checks.tokens import margins
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on


@pytest.fixture
def variants(variant_of, model):
    """The base model, then one adapter more than the host's cache holds."""
    return [variant_of(model, number) for number in range(ON_HOST + 2)]


def assert_each_gets_its_own(client, variants, tokens, max_tokens, **fields):
    """Send one prompt to all these variants at once. Each must get its own model's tokens."""
    requests = [variant.request(tokens, max_tokens, **fields) for variant in variants]
    replies = client.generate(requests)
    for variant, request, reply in zip(variants, requests, replies, strict=True):
        variant.oracle.assert_answers([request], [reply])
    return [reply.outputs[0] for reply in replies]


def assert_loads(client, variants):
    """Load each variant's adapter, with a short request.

    One at a time: 1.0 fails a request whose adapter another evicts while it waits.
    """
    for variant in variants:
        assert_each_gets_its_own(client, [variant], [5, 6, 7], 1)


@on(lora, lora_graphs)
@pytest.mark.about("graphs")
def test_an_adapter_has_its_effect(client, variants, model):
    base, adapted, *_ = variants
    tokens = prompt(model, 20, seed=0)
    assert_each_gets_its_own(client, [base], tokens, 12)
    assert_each_gets_its_own(client, [adapted], tokens, 1)  # no CUDA graph serves a prompt's step
    with renaming("wrong-token", to="wrong-after-the-prompt"):
        (output,) = assert_each_gets_its_own(client, [adapted], tokens, 12)
    distance = margins(output.tokens, base.oracle.reference.logits(tokens, output.tokens)).max()
    assert_happened(distance > 4 * base.oracle.tolerance, "the base model's tokens are others")


@on(lora)
@pytest.mark.parametrize("order", [(1, 2, 0), (0, 2, 1, 2)], ids=["none-last", "none-first"])
def test_two_adapters_and_none_in_one_batch(client, variants, model, order):
    assert_loads(client, variants[1:3])
    client.steps()
    chosen = [variants[number] for number in order]
    assert_each_gets_its_own(client, chosen, prompt(model, 20, seed=len(order)), 64)
    assert_shared_a_step(client.steps(), len(chosen))


@on(lora)
def test_each_child_has_the_adapter(client, variants, model):
    tokens = prompt(model, 20, seed=1)
    assert_each_gets_its_own(client, [variants[1]], tokens, 8, n=3, sampling={"top_k": 2})


@on(lora)
def test_adapters_come_back_after_eviction(client, variants, model):
    """In turn, so that each has left both caches by the time it is asked for again."""
    for seed, variant in enumerate(2 * variants[1:]):
        assert_each_gets_its_own(client, [variant], prompt(model, 12, 100 + seed), 5)


@on(lora)
def test_more_adapters_at_once_than_the_gpu_holds(client, variants, model):
    adapters = variants[1 : ON_GPU + 2]
    assert_loads(client, adapters)
    assert_each_gets_its_own(client, adapters, prompt(model, 12, seed=2), 12)


@on(lora)
def test_no_block_is_reused_across_adapters(client, variants, model):
    tokens = prompt(model, 3 * BLOCK + 5, seed=3)

    def reused_after(variant):
        assert_each_gets_its_own(client, [variant], tokens, 8)
        return client.steps()[-1].reused_blocks

    counts = [reused_after(variants[number]) for number in (1, 2, 0, 1)]
    # One block may match in part, by chance, with another test's prompt.
    if max(counts[1] - counts[0], counts[2] - counts[1]) > 1:
        fail("wrong-reuse", f"another adapter's blocks were reused: {counts}")
    assert_happened(counts[3] - counts[2] >= 3, "an adapter reuses its own blocks")


@on(lora_ngram)
def test_an_adapter_with_drafts(client, variants, model):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/12617"""
    tokens = prompt(model, 40, seed=4)
    assert_each_gets_its_own(client, [variants[1]], tokens, 12)
    outputs = assert_each_gets_its_own(client, [variants[1]], tokens, 24, streaming=True)
    assert_drafts_accepted_and_rejected(outputs, DRAFT_LENGTH)
