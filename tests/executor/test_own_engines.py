"""The user's text recipes and built engines, in cases that are fitted to each one's limits."""

import pytest

from fixtures.setups.own import BUILT_TEXT, MEDUSA, MOST_TOKENS, REUSING, TEXT, batch_of, beams_of
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.refusals import assert_refused_alone
from trtllm_gate.testkit.checks.repeats import assert_alike
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_happened,
    assert_no_leak,
    assert_sane_counts,
    assert_shared_a_step,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import idle_step
from trtllm_gate.testkit.scenarios.medusa import DEPTH
from trtllm_gate.testkit.scenarios.values import TOP_K
from trtllm_gate.testkit.setups import on


def fitted(engine, oracle, length, seed=0, max_tokens=16):
    """A prompt and a number of tokens to ask for, as near to these as the engine allows."""
    max_tokens = min(max_tokens, engine.limits.sequence // 2)
    length = min(length, engine.limits.prompt, engine.limits.sequence - max_tokens)
    return prompt(oracle.model, length, seed), max_tokens


def assert_all_greedy(client, oracle, cases):
    client.steps()
    replies, steps = client.generate([Request(*case) for case in cases]), client.steps()
    for (tokens, max_tokens), reply in zip(cases, replies, strict=True):
        oracle.assert_greedy(tokens, assert_complete(reply, max_tokens)[0])
    assert_sane_counts(steps)
    return replies, steps


@pytest.mark.parametrize("length", [1, MOST_TOKENS], ids=["shortest", "longest"])
@on(*TEXT, *MEDUSA)
def test_prompt_lengths(client, engine, oracle, length):
    assert_all_greedy(client, oracle, [fitted(engine, oracle, length)])


@on(*TEXT, *MEDUSA)
def test_more_than_a_full_batch(client, engine, oracle):
    """They end at different times, so later ones take over slots, and all give blocks back."""
    before, count = idle_step(client), batch_of(engine) + 3
    cases = [fitted(engine, oracle, 3 + 7 * (i % 9), i, 8 + 3 * (i % 4)) for i in range(count)]
    _, steps = assert_all_greedy(client, oracle, cases)
    assert_shared_a_step(steps, min(batch_of(engine), 2))
    assert_no_leak(before, idle_step(client))


@on(*TEXT, *MEDUSA)
def test_a_prompt_past_the_limit_is_refused(client, engine, oracle):
    too_long = prompt(oracle.model, engine.limits.sequence + engine.limits.drafts + 1, seed=0)
    assert_refused_alone(client, client.ask(Request(too_long, max_tokens=1)))
    assert_all_greedy(client, oracle, [fitted(engine, oracle, 20)])


@on(*TEXT)
def test_several_samples(client, engine, oracle):
    (tokens, max_tokens), n = fitted(engine, oracle, 20), min(batch_of(engine), 4)
    reply = client.ask(Request(tokens, max_tokens, n, sampling=TOP_K))
    for output in assert_complete(reply, max_tokens, n):
        oracle.assert_sampled(tokens, output, top_k=4)


@on(*TEXT)
def test_beams(client, engine, oracle):
    if (width := beams_of(engine)) == 1:
        unsupported("the engine was built without beams")
    tokens, max_tokens = fitted(engine, oracle, 20)
    reply = client.ask(Request(tokens, max_tokens, n=width, beams=width))
    assert_all_different(assert_complete(reply, max_tokens, width))
    for beam in reply.outputs:
        oracle.assert_beam(tokens, beam, width)


@on(*MEDUSA)
def test_drafts(client, engine, oracle):
    cases = [fitted(engine, oracle, length, max_tokens=32) for length in (21, 5, 63)]
    replies, _ = assert_all_greedy(client, oracle, cases)
    assert_drafts_accepted_and_rejected([reply.outputs[0] for reply in replies], DEPTH)


@on(*REUSING)
def test_a_prompt_again(client, engine, oracle):
    if not engine.limits.reuses_blocks:
        unsupported("the engine was built without paged context attention, so it reuses no block")
    before, case = idle_step(client), fitted(engine, oracle, 300)
    if len(case[0]) <= before.block_size:
        unsupported("the engine's longest prompt does not fill a block")
    first, second = (assert_all_greedy(client, oracle, [case])[1][-1] for _ in range(2))
    assert_happened(second.reused_blocks > first.reused_blocks, "blocks are reused")
    assert_no_leak(before, idle_step(client))


@on(*BUILT_TEXT)
def test_neighbours_change_nothing(client, engine, oracle):
    """With an oracle, every other test shows this."""

    def among(seed):
        cases = [fitted(engine, oracle, 9 + 5 * i, seed * (i % 2)) for i in range(8)]
        client.steps()
        replies = client.generate([Request(*case, log_probs=True) for case in cases])
        assert_shared_a_step(client.steps(), min(batch_of(engine), 2))
        return [assert_complete(reply, cases[0][1])[0] for reply in replies[::2]]

    assert_alike(among(seed=1), among(seed=2))
