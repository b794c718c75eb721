"""A logits processor, a stop token and `min_tokens` hold for each beam of their own request."""

from dataclasses import replace

import pytest

from fixtures.setups.beams import python_beams
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.checks.outputs import assert_complete, assert_ends_properly, assert_outputs
from trtllm_gate.testkit.checks.refusals import end_if_refused
from trtllm_gate.testkit.checks.scenario import assert_happened, assert_shared_a_step, not_exercised
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.beams import WIDTH, assert_beams, beams, with_an_early_end
from trtllm_gate.testkit.scenarios.processors import OnlyEvenTokens
from trtllm_gate.testkit.setups import on

pytestmark = [on(python_beams), pytest.mark.needs("sampling-options")]


def only_even(client, model):
    request = beams(client, prompt(model, 9, seed=16010), 12, log_probs=False)
    return with_sampling(request, logits_processor=OnlyEvenTokens())


def test_a_processor_reaches_every_beam(client, model):
    reply = client.ask(only_even(client, model))
    end_if_refused(client, reply, "logits_processor")
    for beam in assert_complete(reply, 12, WIDTH):
        if any(token % 2 for token in beam.tokens):
            fail("processor-skipped", f"beam {beam.index} has odd tokens: {beam.tokens}")


def test_a_processor_leaves_the_beams_of_another_request_alone(client, oracle):
    neighbour = beams(client, prompt(oracle.model, 9, seed=16011), 24)
    assert_beams(oracle, [neighbour], [client.ask(neighbour)])
    client.steps()
    reply, *others = client.generate([neighbour, *[only_even(client, oracle.model)] * 3])
    end_if_refused(client, others[0], "logits_processor")
    with renaming("wrong-token", "wrong-beam-score", to="wrong-neighbour"):
        assert_beams(oracle, [neighbour], [reply])
    assert_shared_a_step(client.steps(), 2)


def test_a_stop_token_ends_its_beam_and_no_other(client, oracle):
    ending, short = with_an_early_end(oracle)
    request = replace(ending, end_id=None, stop_words=[short[-1:]])
    (reply,) = client.generate([request])
    end_if_refused(client, reply, "stop_token_ids")
    outputs = assert_outputs(reply, WIDTH)
    for beam in outputs:
        assert_ends_properly(beam, request.max_tokens, request.stop_words)
        oracle.assert_sampled(request.prompt, beam, top_k=2 * WIDTH)
    assert_happened(short in [beam.tokens for beam in outputs], "a beam meets the stop token")


def second_tokens_of_several_beams(client, model):
    """A prompt, and tokens that its search takes in the second step, not all in one beam."""
    for seed in range(20):
        request = beams(client, prompt(model, 9, seed), 2, log_probs=False)
        outputs = assert_complete(client.generate([request])[0], 2, WIDTH)
        firsts, seconds = zip(*(beam.tokens for beam in outputs), strict=True)
        if len(set(firsts)) > 2:
            return request, seconds
    return not_exercised("three beams outlive the second step")


def test_min_tokens_holds_for_every_beam(client, model):
    """It asks for enough that a release which counts the prompt's 9 tokens has 6 left."""
    plain, end_ids = second_tokens_of_several_beams(client, model)
    request = with_sampling(replace(plain, max_tokens=16), min_tokens=15)
    for reply in client.generate([replace(request, end_id=each) for each in end_ids]):
        end_if_refused(client, reply, "min_tokens")
        for beam in assert_outputs(reply, WIDTH):
            if len(beam.tokens) < 6:
                fail("option-ignored", f"beam {beam.index} ends early: {beam.tokens}")
