"""What a client of `LLM` gets if it passes on the news of each step, as the server does."""

from dataclasses import dataclass, field

import pytest

from fixtures.effects import start
from fixtures.llm import no_overlap, pytorch, tensorrt
from fixtures.setups import on
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.log_probs import assert_own_tokens
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.client import TextRequest
from trtllm_gate.testkit.models.inputs import prompt

pytestmark = pytest.mark.needs("sampling-options")
each_n = pytest.mark.parametrize("n", [1, 3], ids="n{}".format)


@dataclass
class Forwarded:
    tokens: list = field(default_factory=list)
    log_probs: list = field(default_factory=list)
    finish_reasons: list = field(default_factory=list)


def forwarded(client, n, **fields):
    """Pairs of what was passed on, and the output as it is in the end."""
    request = TextRequest([5, 6, 7], 8, n=n, streaming=True, sampling={"top_k": 4}, **fields)
    result, copies = start(client, request), [Forwarded() for _ in range(n)]
    for step in result:
        for copy, output in zip(copies, step.outputs, strict=True):
            if output.token_ids_diff:
                copy.tokens += output.token_ids_diff
                copy.log_probs += output.logprobs_diff
                copy.finish_reasons += filter(None, [output.finish_reason])
    return zip(copies, result.outputs, strict=True)


@each_n
@on(tensorrt, pytorch)
def test_each_token_is_new_once(client, n):
    for copy, output in forwarded(client, n):
        if copy.tokens != output.token_ids:
            message = f"the steps of output {output.index} add up to {copy.tokens}"
            raise CheckFailed("stream-repeats", f"{message}, and not to {output.token_ids}")


@each_n
@on(tensorrt, pytorch)
def test_the_finish_reason_comes_once(client, n):
    for copy, output in forwarded(client, n):
        if copy.finish_reasons != ["length"]:
            signature = "stream-repeats" if len(copy.finish_reasons) > 1 else "finish-reason"
            raise CheckFailed(signature, f"output {output.index} ends with {copy.finish_reasons}")


@on(pytorch)
def test_each_log_prob_is_new_once(client):
    for copy, output in forwarded(client, 1, log_probs=True):
        if len(copy.log_probs) != output.length:
            message = f"{output.length} tokens came with {len(copy.log_probs)} log probabilities"
            raise CheckFailed("stream-repeats", message)
        assert_own_tokens(copy.log_probs, output.token_ids)


@on(pytorch, no_overlap)
def test_each_step_has_the_logits_of_its_token(client, oracle):
    request = TextRequest(prompt(oracle.model, 9, seed=19), 10, streaming=True, logits=True)
    result = start(client, request)
    steps = [(step.outputs[0].length, step.outputs[0].generation_logits) for step in result]
    logits = oracle.reference.logits(request.prompt, result.outputs[0].token_ids)
    for length, latest in steps:
        latest = None if latest is None else latest.float().cpu().numpy()
        assert_close("logits", latest, logits[length - 1 : length], oracle.tolerance)
