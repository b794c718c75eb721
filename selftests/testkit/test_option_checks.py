"""The checks of sampling options, draws and log probabilities accept the right and nothing else."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks import draws, log_probs, options
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.clients.request import Request

ROW = np.array([4.0, 3.0, 2.0, 1.0, -1.0, -2.0])
PLAIN = Request([0, 0, 1, 4], max_tokens=1)


def rows(count):
    return np.tile(ROW, (count, 1))


def signature_of(check, *arguments):
    try:
        check(*arguments)
    except CheckFailed as failure:
        return failure.signature
    return None


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        ({"repetition_penalty": 2.0}, [2, 1.5, 2, 1, -2, -2]),
        ({"presence_penalty": 1.0}, [3, 2, 2, 1, -2, -2]),
        ({"frequency_penalty": 1.0}, [2, 2, 2, 1, -2, -2]),
        ({"frequency_penalty": 1.0, "prompt_ignore_length": 3}, [4, 3, 2, 1, -2, -2]),
        ({"repetition_penalty": 2.0, "prompt_ignore_length": 9}, [2, 1.5, 2, 1, -2, -2]),
        ({"no_repeat_ngram_size": 1}, [-np.inf, -np.inf, 2, 1, -np.inf, -2]),
    ],
)
def test_penalties_count_the_prompt(sampling, expected):
    request = options.with_sampling(PLAIN, **sampling)
    assert options.adjusted(request, [0], rows(1))[0].tolist() == expected


@pytest.mark.parametrize(
    ("fields", "banned"),
    [
        ({"sampling": {"no_repeat_ngram_size": 2}}, [[], [0, 1], [4]]),
        ({"bad_words": [[5], [4, 0, 2], [3, 1]]}, [[5], [2, 5], [5]]),
        ({"end_id": 3, "sampling": {"min_tokens": 2}}, [[3], [3], []]),
        ({"sampling": {"min_tokens": 2}}, [[], [], []]),
    ],
)
def test_bans_follow_the_tokens_that_came(fields, banned):
    logits = options.adjusted(replace(PLAIN, **fields), [0, 1, 2], rows(3))
    assert [np.flatnonzero(np.isinf(row)).tolist() for row in logits] == banned


@pytest.mark.parametrize(
    ("sampling", "count"),
    [
        ({}, 1),
        ({"top_k": 3}, 3),
        ({"top_k": 3, "temperature": 0}, 1),
        ({"top_p": 0.7}, 2),
        ({"top_p": 0.7, "temperature": 100}, 5),
        ({"top_k": 2, "top_p": 0.7}, 1),
        ({"top_k": 6, "min_p": 0.1}, 3),
        ({"temperature": 2}, 6),
    ],
)
def test_how_many_tokens_may_be_drawn(sampling, count):
    (chances,) = options.chances(sampling, rows(1))
    assert np.flatnonzero(chances).tolist() == list(range(count))
    assert chances.sum() == pytest.approx(1)


@pytest.mark.parametrize(("shortfall", "count"), [(0.01, 2), (0.3, 1)])
def test_a_token_just_below_min_p_may_be_drawn(shortfall, count):
    request = options.with_sampling(PLAIN, top_k=6, min_p=math.exp(ROW[1] - ROW[0] + shortfall))
    assert options.allowed(request, [0], rows(1), 0.25).sum() == count


@pytest.mark.parametrize(
    ("token", "signature"),
    [(1, None), (0, "option-ignored"), (3, "wrong-token"), (6, "wrong-token")],
)
def test_an_ignored_option_has_its_own_signature(token, signature):
    request = replace(PLAIN, bad_words=[[0]])
    arguments = request, PLAIN, [token], rows(1), 0.25
    assert signature_of(options.assert_has_effect, *arguments) == signature


def test_an_option_that_changes_nothing_is_found_out():
    idle, telling = (replace(PLAIN, bad_words=[[token]]) for token in (5, 0))
    assert options.chance_without(idle, PLAIN, [0], rows(1), 0.25) == 1
    assert options.chance_without(telling, PLAIN, [1], rows(1), 0.25) == 0


def test_a_short_output_claims_that_the_end_token_came():
    request = Request([1], max_tokens=3, end_id=5, stop_words=[[2]])
    outputs = [[0], [0, 5], [0, 2], [0, 0, 0]]
    drawn = [options.drawn_tokens(request, Output(0, tokens)) for tokens in outputs]
    assert drawn == [[0, 5], [0, 5], [0, 2], [0, 0, 0]]
    assert signature_of(options.assert_obeys, request, [0, 5], rows(2), 0.25) == "wrong-token"


@pytest.mark.parametrize(
    ("tokens", "right"), [([2], ["stop"]), ([0, 0], ["length"]), ([0, 2], ["stop", "length"])]
)
def test_finish_reasons(tokens, right):
    request = Request([1], max_tokens=2, stop_words=[[2]])
    for reason in ("stop", "length", None):
        failed = signature_of(options.assert_finish_fits, request, Output(0, tokens, reason))
        assert (failed is None) == (reason in right)


@pytest.mark.parametrize(
    ("temperature", "signature"),
    [(1.0, None), (0.5, "wrong-distribution"), (2.5, "wrong-distribution")],
)
def test_draws_at_another_temperature(temperature, signature):
    random = np.random.default_rng(0)
    for _ in range(20):
        logits = 2 * random.standard_normal((160, 512))
        tokens = (logits / temperature + random.gumbel(size=logits.shape)).argmax(axis=1).tolist()
        assert signature_of(draws.assert_drawn_fairly, {"top_p": 1.0}, tokens, logits) == signature


@pytest.mark.parametrize(
    ("again", "changed", "signature"),
    [([0, 2, 1], 7, None), ([0, 1, 1], 1, "seed"), ([0, 2, 1], 8, "seed")],
    ids=["at-a-near-tie", "elsewhere", "too-many"],
)
def test_samples_of_one_seed_may_part_now_and_then(again, changed, signature):
    first, logits = [0, 1, 0], rows(3)
    logits[1, 2] = 2.9
    samples = [(first, again if number < changed else first, logits) for number in range(12)]
    assert signature_of(draws.assert_same_draws, samples, 2, 0.25) == signature


def test_an_ignored_seed_passes_less_than_once_in_a_million():
    """The suite draws 12 samples of 6 coin tosses. This grants every one of them a near-tie."""
    equal = 0.5**6
    counts = range(draws.FEWEST_EQUAL, 13)
    assert sum(math.comb(12, k) * equal**k * (1 - equal) ** (12 - k) for k in counts) < 1e-6


def entry(tokens, error=0.0, first_rank=1):
    values = ROW - np.logaddexp.reduce(ROW) + error
    return {t: SimpleNamespace(logprob=values[t], rank=t + first_rank) for t in tokens}


@pytest.mark.parametrize(
    ("entries", "signature"),
    [
        ([entry([0, 1])], None),
        ([entry([4, 0, 1])], None),
        ([entry([0, 2])], "wrong-log-probs"),
        ([entry([0])], "best-tokens-count"),
        ([entry([0, 1, 2, 3])], "best-tokens-count"),
        ([entry([0, 1], error=0.3)], "wrong-log-probs"),
        ([], "log-probs-count"),
    ],
)
def test_the_best_two_log_probs(entries, signature):
    assert signature_of(log_probs.assert_best_log_probs, entries, 2, rows(1), 0.25) == signature


def test_ranks_and_own_tokens():
    right, from_zero = [entry([0, 4])], [entry([0, 4], first_rank=0)]
    assert signature_of(log_probs.assert_ranks, right, rows(1), 0.25) is None
    assert signature_of(log_probs.assert_ranks, from_zero, rows(1), 0.25) == "wrong-rank"
    assert signature_of(log_probs.assert_own_tokens, right, [4]) is None
    assert signature_of(log_probs.assert_own_tokens, right, [3]) == "missing-log-prob"
