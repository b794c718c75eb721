"""With speculation a step may give several tokens. Each has its own values, and obeys options."""

from dataclasses import replace

import pytest

from fixtures.setups.medusa import medusa
from fixtures.setups.ngram import ngram
from trtllm_gate.testkit.checks.draws import assert_drawn_fairly
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.log_probs import assert_best_log_probs, assert_own_tokens
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.effects import (
    all_draws,
    assert_effect,
    assert_obeyed,
    assert_only_even_tokens,
    results_of,
)
from trtllm_gate.testkit.scenarios.features import require_sampling
from trtllm_gate.testkit.scenarios.option_cases import Case, bias_for
from trtllm_gate.testkit.scenarios.processors import OnlyEvenTokens
from trtllm_gate.testkit.setups import on

not_simulated = pytest.mark.needs("sampling-options")


@pytest.fixture
def drafted(client, oracle):
    """Greedy requests that NGram has seen answered, so that it drafts their tokens."""
    requests = [Request(prompt(oracle.model, 8 + i, seed=37), 12 + 3 * i) for i in range(3)]
    client.generate(requests)
    replies = client.generate([replace(each, streaming=True) for each in requests])
    chunks = [size for reply in replies for output in reply.outputs for size in output.chunks]
    assert_happened(max(chunks, default=0) > 1, "a step accepts more than one token")
    return requests


@pytest.mark.parametrize("streaming", [False, True], ids=["whole", "streaming"])
@on(ngram)
def test_log_probs(client, oracle, drafted, streaming):
    requests = [replace(each, log_probs=True, streaming=streaming) for each in drafted]
    requests.insert(1, drafted[0])
    oracle.assert_answers(requests, client.generate(requests))


@on(ngram)
@not_simulated
def test_the_best_log_probs(client, oracle, drafted):
    requests = [with_sampling(each, logprobs=3) for each in drafted]
    for request, result in zip(requests, results_of(client, requests), strict=True):
        (output,) = result.outputs
        logits = oracle.reference.logits(request.prompt, output.token_ids)
        assert_best_log_probs(output.logprobs, 3, logits, oracle.tolerance)
        assert_own_tokens(output.logprobs, output.token_ids)


@on(ngram)
def test_logits(client, oracle, drafted):
    """Alone, and then in a batch, where the drafts of one request move the rows of the next."""
    requests = [replace(each, logits=True) for each in drafted]
    with go_on():
        oracle.assert_answers(requests[:1], client.generate(requests[:1]))
    with renaming("wrong-logits", to="wrong-logits-in-a-batch"):
        oracle.assert_answers(requests, client.generate(requests))


@on(ngram)
def test_a_logits_processor(client, oracle, drafted):
    requests = [with_sampling(each, logits_processor=OnlyEvenTokens()) for each in drafted]
    with go_on():
        assert_only_even_tokens(oracle, drafted[0], client.ask(requests[0]))
    # In a batch, the steps that the processor misses can be all of one request's.
    for plain, reply in zip(drafted, client.generate(requests), strict=True):
        with go_on(), renaming("option-ignored", to="processor-skipped"):
            assert_only_even_tokens(oracle, plain, reply)


@pytest.mark.parametrize("batch", [1, 3], ids="batch{}".format)
@on(ngram)
def test_a_bias(client, oracle, drafted, batch):
    """Twice, so that the second time there are drafts to accept."""
    cases = [
        Case(replace(plain, bias=bias_for(oracle.model, dict.fromkeys(range(i, 200, 3), 9))), plain)
        for i, plain in enumerate(drafted[:batch], start=1)
    ]
    for _ in range(2):
        replies = client.generate([case.request for case in cases])
        for case, reply in zip(cases, replies, strict=True):
            if reply.error:  # a failed step keeps its slots, so the runtime has to be replaced
                fail("engine-step", f"a step failed: {reply.error}")
            assert_effect(oracle, case, reply)


@on(ngram)
def test_min_tokens_inside_a_draft(client, oracle):
    tokens, expected = oracle.clear_case(3, length=8)
    client.generate([Request(tokens, 8)])
    without = Request(tokens, 12, end_id=expected[3])
    case = Case(with_sampling(without, min_tokens=8), without)
    assert_effect(oracle, case, client.generate([case.request])[0])


@on(ngram)
def test_samples_are_not_drawn_towards_the_drafts(client, oracle, drafted):
    sampling = {"top_k": 6, "temperature": 5.0}
    requests = [replace(each, max_tokens=24, sampling=sampling) for each in drafted * 2]
    *replies, greedy = client.generate([*requests, drafted[0]])
    assert_obeyed(oracle, [*requests, drafted[0]], [*replies, greedy])
    assert_drawn_fairly(sampling, *all_draws(oracle, requests, replies))


@on(ngram)
def test_log_probs_of_sampled_children(client, oracle, drafted):
    requests = [replace(each, n=2, log_probs=True, sampling={"top_k": 2}) for each in drafted]
    oracle.assert_answers(requests, client.generate(requests))
    require_sampling(client, oracle.model)


@on(medusa)
def test_medusa_samples_from_the_top_k(client, oracle):
    """Medusa knows no other way to sample. In a batch, every request has to name its `top_k`."""
    tokens = prompt(oracle.model, 21, seed=0)
    requests = [
        Request(tokens, 32, sampling={"top_k": top_k, "seed": 1000 * seed})
        for seed, top_k in enumerate((1, 4, 8))
    ]
    replies = client.generate(requests)
    assert_obeyed(oracle, requests, replies)
    assert_all_different([assert_complete(reply, 32)[0] for reply in replies])
