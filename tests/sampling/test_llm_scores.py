"""Through the `LLM` class: log probabilities, logits, processors, `best_of` and beams."""

import pytest

from fixtures.setups.beams import pytorch_beams
from fixtures.setups.llm import pytorch, tensorrt_logits
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.effects import require_fields, three_samples
from trtllm_gate.testkit.scenarios.processors import OnlyEvenTokens
from trtllm_gate.testkit.scenarios.values import MAX_TOKENS
from trtllm_gate.testkit.setups import on

on_both = on(tensorrt_logits, pytorch)


@on_both
def test_every_child_has_its_log_probs(client, oracle):
    for tokens, output in three_samples(client, oracle.model, log_probs=True):
        oracle.assert_log_probs(tokens, output)


@on_both
def test_every_child_has_its_logits(client, oracle):
    for tokens, output in three_samples(client, oracle.model, logits=True):
        oracle.assert_logits(tokens, output)


@on_both
def test_every_child_has_the_logits_processor(client, model):
    require_fields(client, "logits_processor")
    for _, output in three_samples(client, model, {"logits_processor": OnlyEvenTokens()}):
        assert [token for token in output.tokens if token % 2] == []


@on_both
def test_best_of(client, oracle):
    """The best come first. Scores are compared only where the release reports them."""
    tokens = prompt(oracle.model, 9, seed=0)
    request = Request(tokens, MAX_TOKENS, n=4, log_probs=True, sampling={"best_of": 8, "top_k": 8})
    outputs = assert_complete(client.ask(request), MAX_TOKENS, 4)
    assert_all_different(outputs)
    for output in outputs:
        oracle.assert_sampled(tokens, output, top_k=8)
    if None not in (scores := [output.score for output in outputs]):
        assert_close("ranking", scores, sorted(scores, reverse=True), oracle.tolerance)
        for output in outputs:
            with go_on():
                oracle.assert_score(tokens, output)


@pytest.mark.parametrize("n", [2, 4], ids="n{}".format)
@on(tensorrt_logits, pytorch_beams)
def test_beams(client, oracle, n):
    prompts = [prompt(oracle.model, length, seed=0) for length in (9, 30)]
    requests = [Request(tokens, MAX_TOKENS, n=n, beams=4) for tokens in prompts]
    for tokens, reply in zip(prompts, client.generate(requests), strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, n))
        for beam in reply.outputs:
            oracle.assert_beam(tokens, beam, width=4)
