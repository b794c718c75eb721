"""FlashInfer's kernels and the C++ decoder."""

import math
from collections import Counter

import pytest
import torch
from rig.bindings import request_of
from torch.nn import functional

from trtllm_gate.standins.bindings.decoder_sampling import DecodedSequence, Finished
from trtllm_gate.standins.kernels import layers, sampling

PROBABILITIES = torch.tensor([0.1, 0.4, 0.2, 0.3])
LOGITS = PROBABILITIES.log()
DRAWS = 1500


def test_the_norms_and_the_activation_agree_with_torch():
    x, residual, weight = torch.randn(3, 5, 64, generator=torch.Generator().manual_seed(0)).half()
    weight, total = weight[0], x.float() + residual
    norm = functional.rms_norm(x.float(), [64], weight.float(), 1e-5)
    torch.testing.assert_close(layers.rmsnorm(x, weight, 1e-5), norm.half())
    gated = functional.silu(x[:, :32].float()) * x[:, 32:]
    torch.testing.assert_close(layers.silu_and_mul(x), gated.half())
    layers.fused_add_rmsnorm(x, residual, weight, 1e-5)
    torch.testing.assert_close(residual, total.half())
    torch.testing.assert_close(x, functional.rms_norm(total, [64], weight.float(), 1e-5).half())


def shares(tokens):
    counts = Counter(tokens)
    return [counts[token] / len(tokens) for token in range(4)]


@pytest.mark.parametrize(
    ("top_k", "top_p", "expected"),
    [
        (4, 1.0, [0.1, 0.4, 0.2, 0.3]),
        (2, 1.0, [0, 4 / 7, 0, 3 / 7]),
        (4, 0.75, [0, 4 / 9, 2 / 9, 3 / 9]),
        (2, 0.5, [0, 1, 0, 0]),
    ],
)
def test_flashinfer_applies_top_k_and_then_top_p(top_k, top_p, expected):
    limits = torch.full([DRAWS], top_k), torch.full([DRAWS], top_p)
    tokens = sampling.top_k_top_p_sampling_from_logits(
        LOGITS.repeat(DRAWS, 1), *limits, generator=torch.Generator().manual_seed(0)
    )
    assert shares(tokens.tolist()) == pytest.approx(expected, abs=0.04)


def test_a_bitmask_forbids_tokens_in_the_chosen_rows():
    logits, bits = torch.zeros(2, 40), torch.tensor([[-(2**31) + 1, 2]] * 2, dtype=torch.int32)
    sampling.logits_bitmask(logits, bits, token_mask=torch.tensor([1, 0]))
    assert logits[0].isfinite().nonzero().flatten().tolist() == [0, 31, 33]
    assert logits[1].isfinite().all()
    draft = torch.zeros(1, 2)
    sampling.logits_bitmask(draft, bits[:1], d2t=torch.tensor([1, 30]))
    assert draft.tolist() == [[-math.inf, 0]]


def decoded(steps, prompt=(0,), sampling=None, **options):
    sequence = DecodedSequence(request_of(0, prompt, steps, sampling=sampling, **options))
    while not sequence.finished:
        sequence.step(LOGITS)
    return sequence.tokens[len(prompt) :], sequence.finished


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperature": 5}, [0, 1, 0, 0]),
        ({"top_k": 4, "temperature": 0}, [0, 1, 0, 0]),
        ({"top_k": 2, "temperature": 0.5}, [0, 16 / 25, 0, 9 / 25]),
        ({"top_p": 0.8}, [0, 4 / 8, 1 / 8, 3 / 8]),
        ({"top_k": 4, "min_p": 0.6}, [0, 4 / 7, 0, 3 / 7]),
    ],
)
def test_the_decoders_distribution(options, expected):
    tokens, _ = decoded(DRAWS, sampling=options)
    assert shares(tokens) == pytest.approx(expected, abs=0.04)


def test_the_decoders_draws_depend_on_the_seed_alone():
    runs = [decoded(30, sampling={"top_k": 4, "seed": seed})[0] for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sampling": {"repetition_penalty": 9}}, [1, 3, 2, 1]),
        ({"sampling": {"presence_penalty": 0.5}}, [1, 3, 1, 1]),
        ({"sampling": {"frequency_penalty": 0.5}}, [1, 3, 1, 2]),
        ({"sampling": {"no_repeat_ngram_size": 2}}, [1, 1, 3, 1]),
        ({"bad_words_list": torch.tensor([[1, 1, 3], [2, 3, -1]])}, [1, 2, 1, 2]),
        ({"embedding_bias": torch.tensor([[9.0, 0, 0, 0]])}, [0, 0, 0, 0]),
    ],
)
def test_the_decoders_penalties_and_bans(options, expected):
    assert decoded(4, **options) == (expected, Finished.LENGTH)


def test_the_decoder_drops_the_end_token_and_keeps_a_stop_word():
    assert decoded(9, end_id=1, sampling={"min_tokens": 2}) == ([3, 3], Finished.END_ID)
    stop = torch.tensor([[1, 1], [2, -1]])
    assert decoded(9, stop_words_list=stop) == ([1, 1], Finished.STOP_WORDS)
