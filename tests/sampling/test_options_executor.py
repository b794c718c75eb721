"""Options that only the C++ decoder has: a top_p that decays, and the finer points of beams.

Upstream describes them in docs/source/legacy/advanced/gpt-runtime.md.
"""

import pytest

from fixtures.setups.executor import llama, llama_logits
from trtllm_gate.testkit.checks.outputs import assert_complete, assert_outputs
from trtllm_gate.testkit.checks.tokens import assert_sampled, margins
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail, failure_of
from trtllm_gate.testkit.scenarios.beams import WIDTH, beams
from trtllm_gate.testkit.scenarios.processors import Favour
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.needs("sampling-options")

TEMPERATURE = 2.0
# After one token, top_p is so small that only the best token is left.
COLLAPSING = {"top_p": 0.9, "top_p_decay": 1e-4, "temperature": TEMPERATURE}
SEEDS = range(16)


def draw(client, oracle, max_tokens, options_of):
    """For each seed: the tokens that its options give, and the model's logits for them."""
    tokens = prompt(oracle.model, 9, seed=0)
    requests = [Request(tokens, max_tokens, sampling=options_of(s) | {"seed": s}) for s in SEEDS]
    for reply in client.generate(requests):
        (output,) = assert_complete(reply, max_tokens)
        yield output.tokens, oracle.reference.logits(tokens, output.tokens)


def assert_within(oracle, tokens, logits, top_p, option):
    def check():
        assert_sampled(tokens, logits, oracle.tolerance, top_p=top_p, temperature=TEMPERATURE)

    if failure := failure_of(check):
        fail("option-ignored", f"{option} should have made top_p {top_p}: {failure}")


def assert_some_drawn(oracle, samples, position, option):
    """At this position, some token is clearly not the best one."""
    if all(margins(*sample)[position] <= oracle.tolerance for sample in samples):
        fail("option-ignored", f"with {option}, token {position} was the best one every time")


def never_reset(oracle):
    """A reset token that is too unlikely to be drawn."""
    (logits,) = oracle.reference.logits(prompt(oracle.model, 9, seed=0), [0])
    return {"top_p_reset_ids": int(logits.argmin())}


@pytest.mark.parametrize("reset_token", [True, False], ids=["reset_token", "no_reset_token"])
@on(llama)
def test_top_p_decays_with_each_token(client, oracle, reset_token):
    options = {"top_p": 0.9, "top_p_decay": 0.5, "temperature": TEMPERATURE}
    if reset_token:
        options |= never_reset(oracle)
    samples = list(draw(client, oracle, 6, lambda _: options))
    for tokens, logits in samples:
        for at in range(len(tokens)):
            top_p = options["top_p"] * options["top_p_decay"] ** at
            assert_within(oracle, tokens[at : at + 1], logits[at : at + 1], top_p, "top_p_decay")
    assert_some_drawn(oracle, samples, 0, "top_p_decay")


@on(llama)
def test_top_p_decays_no_lower_than_top_p_min(client, oracle):
    options = COLLAPSING | {"top_p_min": 0.6} | never_reset(oracle)
    samples = list(draw(client, oracle, 6, lambda _: options))
    for tokens, logits in samples:
        assert_within(oracle, tokens[1:], logits[1:], 0.6, "top_p_decay")
    assert_some_drawn(oracle, samples, -1, "top_p_min")


@on(llama)
def test_top_p_starts_again_after_its_reset_token(client, oracle):
    """A seed draws the same first token twice. The second time, that is its reset token."""
    firsts = [tokens[0] for tokens, _ in draw(client, oracle, 2, lambda _: COLLAPSING)]
    samples = draw(client, oracle, 2, lambda seed: COLLAPSING | {"top_p_reset_ids": firsts[seed]})
    assert_some_drawn(oracle, list(samples), 1, "top_p_reset_ids")


def search(client, oracle, sampling, **fields):
    request = beams(client, prompt(oracle.model, 9, seed=31), 10, sampling=sampling, **fields)
    return request, assert_outputs(client.ask(request), WIDTH)


@on(llama_logits)
def test_a_diversity_rate_changes_the_beams_and_not_their_scores(client, oracle):
    _, plain = search(client, oracle, {})
    request, diverse = search(client, oracle, {"beam_search_diversity_rate": 5.0})
    for beam in diverse:
        oracle.assert_beam(request.prompt, beam, WIDTH)
    if sorted(beam.tokens for beam in diverse) == sorted(beam.tokens for beam in plain):
        fail("option-ignored", "beam_search_diversity_rate=5 gives the same beams as 0")


@on(llama_logits)
def test_early_stopping(client, oracle):
    """The end token is always the best, so enough beams have ended after two steps.

    With this length penalty longer ones would score better, and only `early_stopping=0` finds them.
    """
    ending = {"end_id": Favour.TOKEN, "options": {"logits_post_processor_name": "favour"}}

    def longest(early_stopping):
        sampling = {"length_penalty": 3.0, "early_stopping": early_stopping}
        _, outputs = search(client, oracle, sampling, log_probs=False, **ending)
        return max(len(beam.tokens) for beam in outputs)

    stopping, going_on = longest(1), longest(0)
    if not stopping <= 2 < going_on:
        lengths = f"{stopping} tokens with early_stopping=1, and {going_on} with 0"
        fail("option-ignored", f"the longest beam has {lengths}")
