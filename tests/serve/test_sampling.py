"""Sampling fields reach the sampler. Completions and chat each translate them on their own."""

import numpy as np
import pytest

from fixtures.setups.server import served
from trtllm_gate.testkit.checks.options import adjusted
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.text import Continuations
from trtllm_gate.testkit.checks.tokens import log_probs_of
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.models.tokenizer import BROKEN, END_ID, text_of
from trtllm_gate.testkit.outcomes import fail, failure_of
from trtllm_gate.testkit.scenarios.features import require_sampling
from trtllm_gate.testkit.scenarios.sampling_options import OPTIONS
from trtllm_gate.testkit.scenarios.server import body, body_of_tokens, each_endpoint
from trtllm_gate.testkit.setups import on, using

pytestmark = on(served)

ONLY_THE_BEST = [{"top_k": 1}, {"top_p": 0.001}, {"min_p": 1.0}]
PENALTIES = ("presence_penalty", "frequency_penalty", "repetition_penalty")
COIN = {"top_k": 2, "temperature": 999.0}
SEEDS = range(20)  # with 0, which is easily taken for no seed


def text_for(server, request):
    (choice,) = assert_choices(server.ask(**request))
    return choice.text


@pytest.mark.parametrize(
    "field", [using(*field, value=field) for field in ONLY_THE_BEST], ids="".join
)
@each_endpoint
def test_a_filter_that_leaves_only_the_best_token(server, client, reader, make, field):
    prompt, tokens = reader.clear_case(make_prompt=make)
    heat = 2.0
    chance = np.exp(log_probs_of(tokens, reader.after(prompt).logits(tokens) / heat).sum())
    assert_happened(chance < 1e-3, "a sample with no filter is hardly ever the greedy text")
    text = text_for(server, body(prompt, len(tokens), temperature=heat, **field))
    if text != text_of(tokens):
        message = f"with {field} the text is {text!r}, and should be {text_of(tokens)!r}"
        fail("option-ignored", message)
    require_sampling(client, reader.oracle.model)


@pytest.mark.parametrize("field", [using(field, value=field) for field in PENALTIES])
@each_endpoint
def test_a_penalty(server, reader, oracle, make, field):
    """The prompt is one where the penalty changes the very first token."""
    request = OPTIONS[field].case(oracle, variant=0).request
    length, plain = request.max_tokens, reader.after(request.prompt)
    text = text_for(server, body_of_tokens(make, request.prompt, length, **request.sampling))
    penalized = Continuations(
        lambda tokens: adjusted(request, tokens, plain.logits(tokens)), oracle.tolerance
    )
    if failure_of(lambda: penalized.assert_text(text, length)):
        plain.assert_text(text, length)
        fail("option-ignored", f"{text!r} is the text with no {field}")


@pytest.mark.uses("seed")
@each_endpoint
def test_the_seed_decides_the_sample(server, reader, oracle, make):
    """Each request tosses a coin between two tokens, whose ranks no rounding can change."""

    def is_clear(prompt):
        logits = reader.after(prompt).logits([END_ID])[0]
        best = np.argsort(logits)[-3:]
        texts = {text_of([token]).rstrip(BROKEN) for token in best[1:]}
        return len(texts) == 2 and np.diff(logits[best]).min() > oracle.tolerance

    prompt = next(filter(is_clear, map(make, range(100))), None)
    assert_happened(prompt, "some prompt has two clear favourites")
    first, again = (
        [text_for(server, body(prompt, 1, seed=seed, **COIN)) for seed in SEEDS] for _ in range(2)
    )
    if first != again:
        fail("seed", f"the same seeds gave {first}, and then {again}")
    if len(set(first)) == 1:
        fail("same-samples", f"every seed gave {first[0]!r}")
