"""The Executor is right on both sides of each size at which upstream's C++ changes its kernel.

The sizes were read in 1.0.0 and 1.3.0rc3, in the files under cpp/tensorrt_llm/ that the tests name.
Whisper's are in tests/whisper/test_kernel_sizes.py.
"""

import pytest

from fixtures.setups.executor import llama
from fixtures.setups.wide import BEAM_SLOTS, large_batches, up_to_8_beams, up_to_17_beams
from trtllm_gate.testkit.checks.draws import ranks
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.scenario import assert_shared_a_step
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.setups import on


def assert_right_together(client, oracle, requests):
    client.steps()
    replies = client.generate(requests)
    oracle.unrecorded().assert_answers(requests, replies)
    assert_shared_a_step(client.steps(), len(requests))
    return replies


def assert_beams_in_every_slot(client, oracle, width):
    """One request after another, so that each has another slot. Then all slots at once."""
    requests = [
        Request(prompt(oracle.model, 7 + i, seed=i), 8, n=width, beams=width, log_probs=True)
        for i in range(BEAM_SLOTS)
    ]
    replies = [client.ask(request) for request in requests] + client.generate(requests)
    for request, reply in zip(requests * 2, replies, strict=True):
        beams = assert_complete(reply, request.max_tokens, width)
        assert_all_different(beams)
        for beam in beams:
            oracle.assert_beam(request.prompt, beam, width)


@pytest.mark.parametrize("width", [4, 5, 8], ids="beams{}".format)
@on(up_to_8_beams)
def test_narrow_beams(client, oracle, width):
    """A kernel is compiled for each power of two (kernels/beamSearchKernels.cu)."""
    assert_beams_in_every_slot(client, oracle, width)


@pytest.mark.parametrize("width", [8, 9, 16, 17], ids="beams{}".format)
@on(up_to_17_beams)
def test_wide_beams(client, oracle, width):
    """https://github.com/NVIDIA/TensorRT-LLM/pull/2787

    A `max_beam_width` above 8 selects a second set of kernels (layers/beamSearchLayer.cu).
    """
    assert_beams_in_every_slot(client, oracle, width)


@pytest.mark.parametrize("rows", [6, 7], ids="rows{}".format)
@on(llama)
def test_few_rows_in_a_matrix_product(client, oracle, rows):
    """Up to 6 tokens in a step get a kernel of upstream's own (plugins/gemmPlugin/)."""
    assert_right_together(client, oracle, [Request(prompt(oracle.model, rows, seed=0), 2)])
    batch = [Request(prompt(oracle.model, 5, seed), 12) for seed in range(rows)]
    assert_right_together(client, oracle, batch)


@pytest.mark.parametrize("batch", [256, 257], ids="batch{}".format)
@on(large_batches)
def test_a_batch_beyond_one_block_of_threads(client, oracle, batch):
    """The offsets of the sequences are added up 256 at a time (kernels/gptKernels.cu)."""
    requests = [Request(prompt(oracle.model, 2 + seed % 9, seed), 12) for seed in range(batch)]
    assert_right_together(client, oracle, requests)


@pytest.mark.parametrize("length", [250, 256, 257], ids="prompt{}".format)
@on(llama)
def test_sequences_around_256_tokens(client, oracle, length):
    """From there, attention may be split (decoderXQAConstants.h) or fused anew (fmhaRunner.cpp).

    The shortest prompt crosses that length while it generates.
    """
    assert_right_together(client, oracle, [Request(prompt(oracle.model, length, seed=0), 12)])


@pytest.mark.parametrize("top_k", [16, 17, 32, 33, 64, 65], ids="top_k{}".format)
@on(llama)
def test_top_k(client, oracle, top_k):
    """The batch's largest top_k picks one of four kernels (kernels/samplingTopKKernels.cu).

    At this temperature the draws are almost even, so some come from the worse half.
    """
    sampling = {"top_k": top_k, "temperature": 50.0, "seed": top_k}
    request = Request(prompt(oracle.model, 9, seed=0), 40, sampling=sampling)
    (reply,) = assert_right_together(client, oracle, [request])
    tokens = reply.outputs[0].tokens
    worst = max(ranks(tokens, oracle.reference.logits(request.prompt, tokens)))
    if worst < top_k // 2:
        fail("wrong-distribution", f"of {len(tokens)} draws, the worst has rank {worst}")
