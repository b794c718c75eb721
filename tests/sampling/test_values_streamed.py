"""What a client of `LLM` gets if it passes on the news of each step, as the server does."""

from dataclasses import dataclass, field
from itertools import groupby

import pytest

from fixtures.setups.llm import no_overlap, pytorch, tensorrt
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.log_probs import assert_own_tokens
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.values import TOP_K
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.needs("sampling-options")
each_n = pytest.mark.parametrize("n", [1, 3], ids="n{}".format)


@dataclass
class Forwarded:
    tokens: list = field(default_factory=list)
    log_probs: list = field(default_factory=list)
    finish_reasons: list = field(default_factory=list)


def news_of(result):
    """What is new in each output, by upstream's own account."""
    return [(o.token_ids_diff, o.logprobs_diff, o.finish_reason) for o in result.outputs]


def forwarded(client, n, **fields):
    """Pairs of what was passed on, and the output as it is in the end."""
    request = Request([5, 6, 7], 8, n, streaming=True, sampling=TOP_K, watch=news_of, **fields)
    reply, copies = client.ask(request), [Forwarded() for _ in range(n)]
    assert_outputs(reply, n)
    for news in reply.seen:
        for copy, (tokens, log_probs, finish_reason) in zip(copies, news, strict=True):
            if tokens:
                copy.tokens += tokens
                copy.log_probs += log_probs
                copy.finish_reasons += filter(None, [finish_reason])
    return zip(copies, reply.result.outputs, strict=True)


def without_repeats(values):
    return [value for value, _ in groupby(values)]


@each_n
@on(tensorrt, pytorch)
def test_each_token_is_new_once(client, n):
    for copy, output in forwarded(client, n):
        message = f"the steps of output {output.index} add up to {copy.tokens}"
        repeats = without_repeats(copy.tokens) == without_repeats(output.token_ids)
        with go_on():
            if copy.tokens != output.token_ids:
                signature = "stream-repeats" if repeats else "wrong-stream"
                fail(signature, f"{message}, and not to {output.token_ids}")


@each_n
@on(tensorrt, pytorch)
def test_the_finish_reason_comes_once(client, n):
    signatures = {(): "no-finish-reason", ("length",): "stream-repeats"}
    for copy, output in forwarded(client, n):
        with go_on():
            if copy.finish_reasons != ["length"]:
                signature = signatures.get(tuple(set(copy.finish_reasons)), "finish-reason")
                fail(signature, f"output {output.index} ends with {copy.finish_reasons}")


@on(pytorch)
def test_each_log_prob_is_new_once(client):
    for copy, output in forwarded(client, 1, log_probs=True):
        if len(copy.log_probs) != output.length:
            message = f"{output.length} tokens came with {len(copy.log_probs)} log probabilities"
            fail("stream-repeats", message)
        assert_own_tokens(copy.log_probs, output.token_ids)


@on(pytorch, no_overlap)
def test_each_step_has_the_logits_of_its_token(client, oracle):
    def latest_logits(result):
        return result.outputs[0].length, result.outputs[0].generation_logits

    tokens = prompt(oracle.model, 9, seed=19)
    reply = client.ask(Request(tokens, 10, streaming=True, logits=True, watch=latest_logits))
    logits = oracle.reference.logits(tokens, assert_outputs(reply)[0].tokens)

    def assert_row(length, latest):
        latest = None if latest is None else latest.float().cpu().numpy()
        assert_close("logits", latest, logits[length - 1 : length], oracle.tolerance)

    assert_row(*reply.seen[-1])  # no later step can overwrite this one
    with renaming("wrong-logits", to="wrong-logits-in-mid-stream"):
        for step in reply.seen[:-1]:
            assert_row(*step)
