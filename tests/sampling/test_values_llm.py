"""Values that only the `LLM` class returns: the best log probabilities, ranks and counts."""

import numpy as np
import pytest

from fixtures.setups.llm import pytorch, tensorrt, tensorrt_logits
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.log_probs import (
    assert_best_log_probs,
    assert_own_tokens,
    assert_ranks,
)
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.checks.outputs import assert_tokens
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.tokens import assert_close, log_probs_of
from trtllm_gate.testkit.clients.llm_results import reply_of
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.effects import require_fields, results_of
from trtllm_gate.testkit.scenarios.option_cases import clear
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.needs("sampling-options")
on_both = on(tensorrt_logits, pytorch)
each_k = pytest.mark.parametrize("k", [0, 3, 25], ids="k{}".format)  # PyTorch has room for 20


def with_best(client, oracle, ks, **fields):
    """A request for each k, in one batch. Many of the drawn tokens are not among the best."""
    if 0 in ks:
        require_fields(client, "logprobs_mode")  # before that field came, 0 meant none at all
    requests = [Request(prompt(oracle.model, 7, i), 9 - i, n=2, **fields) for i in range(len(ks))]
    requests = [
        with_sampling(request, top_k=60, logprobs=k)
        for request, k in zip(requests, ks, strict=True)
    ]
    for k, request, result in zip(ks, requests, results_of(client, requests), strict=True):
        for output in result.outputs:
            yield k, output, oracle.reference.logits(request.prompt, output.token_ids)


def assert_right_entries(oracle, answers):
    for k, output, logits in answers:
        assert_best_log_probs(output.logprobs, k, logits, oracle.tolerance)
        assert_own_tokens(output.logprobs, output.token_ids)


@each_k
@on_both
def test_the_best_log_probs(client, oracle, k):
    assert_right_entries(oracle, with_best(client, oracle, [k, k]))


@on_both
def test_the_best_log_probs_beside_another_k(client, oracle):
    assert_right_entries(oracle, with_best(client, oracle, [2, 8, 0, 4]))


@on(pytorch)
def test_the_best_log_probs_of_a_stream(client, oracle):
    assert_right_entries(oracle, with_best(client, oracle, [3, 2], streaming=True))


@pytest.mark.parametrize("ks", [[0], [1], [5], [1, 20]], ids=["k0", "k1", "k5", "beside-another-k"])
@on_both
def test_ranks(client, oracle, ks):
    for _, output, logits in with_best(client, oracle, ks):
        assert_own_tokens(output.logprobs, output.token_ids)
        with go_on():
            assert_ranks(output.logprobs, logits, oracle.tolerance)


@on(pytorch)
def test_scores_with_no_best_tokens(client, oracle):
    for _, output, logits in with_best(client, oracle, [0, 0]):
        expected = log_probs_of(output.token_ids, logits).sum()
        assert_close("score", output.cumulative_logprob, expected, 3 * oracle.tolerance)


@on(pytorch)
def test_raw_and_processed_log_probs(client, oracle):
    """Processed ones are those after the temperature and top-k."""
    sampling = {"top_k": 5, "temperature": 2.0, "logprobs": 0}
    plain = Request(prompt(oracle.model, 7, seed=0), 8, n=2, sampling=sampling)
    modes = ["processed", "raw", "processed"]
    results = results_of(client, [with_sampling(plain, logprobs_mode=mode) for mode in modes])
    for mode, result in zip(modes, results, strict=True):
        for output in reply_of(result).outputs:
            logits = oracle.reference.logits(plain.prompt, output.tokens)
            expected = log_probs_of(output.tokens, logits)
            if mode == "processed":
                top_k = np.logaddexp.reduce(np.sort(logits / 2, axis=1)[:, -5:], axis=1)
                expected = logits[range(8), output.tokens] / 2 - top_k
            assert_close("log-probs", output.log_probs, expected, oracle.tolerance)


@on(tensorrt, pytorch)
def test_an_output_that_includes_its_prompt(client, oracle):
    plain, expected = clear(oracle, variant=0)
    (result,) = results_of(client, [with_sampling(plain, exclude_input_from_output=False)])
    assert_tokens(reply_of(result).outputs[0], plain.prompt + expected)


@on(pytorch)
@pytest.mark.about("reuse")
def test_counts_of_tokens(client, oracle):
    """The server's `usage` is made of these. A prompt's last token is always computed."""
    request = Request(prompt(oracle.model, 70, seed=29), 5)
    first, again = (results_of(client, [request])[0] for _ in range(2))
    assert (again.prompt_token_ids, again.outputs[0].length) == (request.prompt, 5)
    if not hasattr(again, "cached_tokens"):
        unsupported("this release does not count the tokens that it found in the cache")
    assert_happened(first.cached_tokens < 32, "the prompt is new")
    assert 64 <= again.cached_tokens < 70
