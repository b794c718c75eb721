"""n > 1 through the `LLM` class, on both backends.

https://github.com/NVIDIA/TensorRT-LLM/issues/6204
"""

import pytest
from tensorrt_llm import SamplingParams

from fixtures.llama import HOT, MAX_TOKENS
from fixtures.llm import generate, params, pytorch, reply_of, tensorrt
from fixtures.setups import on
from trtllm_gate.plugin import unsupported
from trtllm_gate.testkit.checks.outputs import (
    assert_all_different,
    assert_complete,
    assert_finish,
    assert_outputs,
    assert_stops_at,
    assert_tokens,
)
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.models.inputs import prompt

each_n = pytest.mark.parametrize("n", [1, 2, 4, 32], ids="n{}".format)
on_both = on(tensorrt, pytorch)


@each_n
@on_both
@pytest.mark.usefixtures("allow_greedy_n")
def test_greedy_outputs_are_equal(llm, oracle, n):
    cases = [oracle.clear_case(prompt_length, length=8) for prompt_length in (12, 40)]
    replies = generate(llm, [tokens for tokens, _ in cases], params(oracle.model, 8, n=n))
    for (_, expected), reply in zip(cases, replies, strict=True):
        for output in assert_complete(reply, 8, n):
            assert_tokens(output, expected)


@each_n
@on_both
def test_hot_outputs_differ(llm, model, n):
    prompts = [prompt(model, length, seed=0) for length in (12, 40)]
    for reply in generate(llm, prompts, params(model, MAX_TOKENS, n=n, **HOT)):
        assert_all_different(assert_complete(reply, MAX_TOKENS, n))


@pytest.mark.parametrize(
    "sampling",
    [{"top_k": 3, "temperature": 5.0}, {"top_p": 0.6, "temperature": 0.5}],
    ids=["top_k", "top_p"],
)
@on_both
def test_samples_lie_in_the_allowed_set(llm, oracle, sampling):
    tokens = prompt(oracle.model, 20, seed=0)
    (reply,) = generate(llm, [tokens], params(oracle.model, MAX_TOKENS, n=8, **sampling))
    for output in assert_complete(reply, MAX_TOKENS, 8):
        oracle.assert_sampled(tokens, output, **sampling)
    assert_happened(len({tuple(output.tokens) for output in reply.outputs}) > 1, "samples differ")


@pytest.mark.smoke
@on_both
def test_different_n_in_one_batch(llm, oracle):
    cases = [(prompt(oracle.model, 10 * n, seed=n), n, 6 + 3 * n) for n in (3, 1, 5, 2)]
    each = [params(oracle.model, max_tokens, n=n, top_k=4) for _, n, max_tokens in cases]
    replies = generate(llm, [tokens for tokens, _, _ in cases], each)
    for (tokens, n, max_tokens), reply in zip(cases, replies, strict=True):
        for output in assert_complete(reply, max_tokens, n):
            oracle.assert_sampled(tokens, output, top_k=4)


@on_both
def test_streamed_outputs_only_grow(llm, oracle):
    """Every step yields the same object, so its tokens are copied out each time."""
    tokens, sampling = prompt(oracle.model, 20, seed=0), params(oracle.model, 24, n=3, top_k=4)
    snapshots = list(map(reply_of, llm.generate_async(tokens, sampling, streaming=True)))
    for output in assert_complete(snapshots[-1], 24, 3):
        oracle.assert_sampled(tokens, output, top_k=4)
        for snapshot in snapshots:
            earlier = snapshot.outputs[output.index]
            assert_tokens(earlier, output.tokens[: len(earlier.tokens)])
    assert_happened(len(snapshots) > 3, "tokens arrive in parts")


@on_both
def test_abort_ends_every_child(llm, oracle):
    """A request that is aborted while queued gets no answer, so wait for its first token."""
    tokens, sampling = prompt(oracle.model, 20, seed=0), params(oracle.model, 480, n=2, top_k=4)
    for _ in range(5):  # the request may be over before the abort arrives
        result = llm.generate_async(tokens, sampling, streaming=True)
        next(iter(result))
        if not hasattr(result, "abort"):
            result.result()
            unsupported("this release cannot abort a request")
        result.abort()
        outputs = assert_outputs(reply_of(result.result()), 2)
        if stopped := all(len(output.tokens) < 480 for output in outputs):
            break
    assert stopped, "in five tries, an abort never ended both outputs early"
    for output in outputs:
        oracle.assert_sampled(tokens, output, top_k=4)


@on(tensorrt)
def test_a_seed_decides_the_samples(llm, model):
    """PyTorch's default sampler has no seed per request."""
    prompts = [prompt(model, 20, seed=0)]
    each = [params(model, MAX_TOKENS, n=2, seed=seed, **HOT) for seed in (7, 100, 7)]
    first, other, again = (assert_outputs(generate(llm, prompts, one)[0], 2) for one in each)
    assert_all_different(first + other)
    for output, repeated in zip(first, again, strict=True):
        assert_tokens(repeated, output.tokens)


@pytest.mark.parametrize("option", ["end_id", "stop_token_ids"])
@on_both
@pytest.mark.usefixtures("allow_greedy_n")
def test_every_child_stops(llm, oracle, option):
    """Without `ignore_eos`, which in 1.3 also drops the stop ids."""
    tokens, expected = oracle.clear_case(12, length=8)
    stop = {"end_id": expected[4], "stop_token_ids": [expected[4]]}[option]
    sampling = SamplingParams(n=3, **{"end_id": oracle.model.end_id, option: stop})
    for output in assert_outputs(generate(llm, [tokens], sampling)[0], 3):
        assert_stops_at(output, expected[:4], last=[expected[4]])


@on_both
def test_every_child_has_a_finish_reason(llm, model):
    (reply,) = generate(llm, [prompt(model, 12, seed=0)], params(model, MAX_TOKENS, n=3, top_k=4))
    assert_finish(assert_outputs(reply, 3), "length")
