"""With beams on the Executor, `embedding_bias` is added once, and only for its own request."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fixtures.setups.executor import llama_logits
from trtllm_gate.testkit.checks.judging import renaming
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.tokens import assert_sampled
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.beams import WIDTH, beams
from trtllm_gate.testkit.setups import on

pytestmark = [on(llama_logits), pytest.mark.needs("sampling-options")]


@pytest.fixture
def plain(client, oracle):
    """A search of one step with no bias. Afterwards it takes every slot, so that none keeps one."""
    request = beams(client, prompt(oracle.model, 9, seed=32), 1, log_probs=False)
    assert_best_tokens(oracle, request, client.ask(request))
    yield request
    client.generate([request] * client.max_batch_size)


def lifting_the_worst_token(oracle, request, share):
    """The request, with a bias: that share of what the worst token lacks to be among the best."""
    (logits,) = oracle.reference.logits(request.prompt, [0])
    lack = np.sort(logits)[-WIDTH] - logits.min()
    assert_happened(lack > 8 * oracle.tolerance, "the worst token is far from the best ones")
    bias = torch.zeros(oracle.model.vocab_size)
    bias[int(logits.argmin())] = float(share * lack)
    return replace(request, bias=bias)


def assert_best_tokens(oracle, request, reply):
    """The beams are the best first tokens, given the request's own bias."""
    logits = oracle.reference.logits(request.prompt, [0])
    if request.bias is not None:
        logits = logits + request.bias.numpy()
    tokens = [beam.tokens[0] for beam in assert_complete(reply, 1, WIDTH)]
    assert_sampled(tokens, logits.repeat(WIDTH, axis=0), oracle.tolerance, top_k=WIDTH)
    return tokens


def test_a_bias_brings_a_token_among_the_beams(client, oracle, plain):
    request = lifting_the_worst_token(oracle, plain, share=1.5)
    assert int(request.bias.argmax()) in assert_best_tokens(oracle, request, client.ask(request))


def test_a_bias_is_added_once(client, oracle, plain):
    request = lifting_the_worst_token(oracle, plain, share=0.7)
    with renaming("wrong-token", to="bias-added-twice"):
        for reply in client.generate([request] * client.max_batch_size):
            assert_best_tokens(oracle, request, reply)


def test_a_bias_leaves_the_beams_of_other_requests_alone(client, oracle, plain):
    """In one order or the other, the first slot has a bias."""
    biased = lifting_the_worst_token(oracle, plain, share=1.5)
    for pair in ([biased, plain], [plain, biased]):
        replies = client.generate(pair * (client.max_batch_size // 2))
        with renaming("wrong-token", to="wrong-neighbour"):
            for reply in replies:
                if reply.request is plain:
                    assert_best_tokens(oracle, plain, reply)
