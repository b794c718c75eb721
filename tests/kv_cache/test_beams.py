"""Beams with block reuse, chunks, cancelling, pauses and a host cache.

The beams of a request share its prompt's blocks but the last, and each has its own after that.
"""

import pytest

from fixtures.setups.beams import (
    STEP_TOKENS,
    executor_beams,
    pausing_executor_beams,
    pausing_python_beams,
    python_beams,
    pytorch_beams,
)
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.scenario import (
    assert_happened,
    assert_joined_a_batch,
    assert_paused,
    assert_sane_counts,
    assert_shared_a_step,
    assert_well_timed,
)
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.beams import PROBE, assert_beams, beams
from trtllm_gate.testkit.scenarios.kv_cache import (
    assert_gives_blocks_back,
    latest_step,
    settle_padding,
)
from trtllm_gate.testkit.scenarios.requirements import require_cancelling
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

on_all = on(python_beams, pytorch_beams, executor_beams)
on_pausing = on(pausing_python_beams, pausing_executor_beams)


def assert_searched(client, oracle, prompts, max_tokens, **fields):
    """Search with beams and check them. Gives the replies, and the statistics of their steps."""
    requests = [beams(client, tokens, max_tokens, **fields) for tokens in prompts]
    replies = client.generate(requests)
    assert_beams(oracle, requests, replies)
    steps = client.steps()
    assert_happened(steps, "the runtime reports statistics")
    assert_sane_counts(steps)
    return replies, steps


@pytest.mark.needs("beam-cache")
@pytest.mark.parametrize("length", [2 * BLOCK - 1, 2 * BLOCK, 2 * BLOCK + 1])
@on_all
def test_the_same_prompt_again(client, oracle, length):
    # 1.0 stores blocks only when a request ends, and then none of one that had beams.
    if compat.is_pytorch(client.runtime) and not compat.loop_source_has("store_context_blocks"):
        unsupported("this release keeps no block of a request with beams")
    tokens = prompt(oracle.model, length, seed=41)
    _, first = assert_searched(client, oracle, [tokens], 8)
    _, second = assert_searched(client, oracle, [tokens, tokens], 8)
    assert_happened(second[-1].reused_blocks > first[-1].reused_blocks, "blocks are reused")


@on_all
def test_a_prompt_that_goes_on_from_a_beam(client, oracle):
    """A beam's blocks hold what other beams computed too, so they must not serve its tokens."""
    tokens = prompt(oracle.model, BLOCK + 20, seed=42)
    (reply,), _ = assert_searched(client, oracle, [tokens], 20)
    turns = [tokens + beam.tokens + [5, 6, 7] for beam in reply.outputs]
    assert_searched(client, oracle, turns, 6)


@on_all
@pytest.mark.about("chunks")
def test_prompts_in_chunks_beside_running_beams(client, oracle, earlier_tries):
    """Their last chunks have one token, a whole step's, and some number between."""
    lengths = (9, 2 * STEP_TOKENS + 1, 2 * STEP_TOKENS, 3 * STEP_TOKENS - 7)
    prompts = [prompt(oracle.model, length, seed=43 + earlier_tries()) for length in lengths]
    requests = [beams(client, prompts[0], 20), *(beams(client, each, 4) for each in prompts[1:])]
    client.steps()
    assert_beams(oracle, requests, client.generate(requests))
    assert_joined_a_batch(client.steps())


@on_all
def test_cancelling_gives_the_blocks_of_every_beam_back(client, oracle):
    require_cancelling(client)
    doomed = beams(client, prompt(oracle.model, 20, seed=44), 100)
    short, neighbour = (beams(client, prompt(oracle.model, 9, n), n) for n in (2, 16))
    with assert_gives_blocks_back(client, PROBE):
        replies = client.send([doomed, short, neighbour])
        while not replies[1].done:
            client.receive()
        client.cancel(replies[0])
        client.finish()
    assert_beams(oracle, [short, neighbour], replies[1:])
    longest = max(len(beam.tokens) for beam in assert_outputs(replies[0], doomed.n))
    assert_well_timed(longest < doomed.max_tokens, "the cancellation arrives in time")


@on(executor_beams)
def test_one_prompt_with_and_without_beams(client, oracle):
    """The Executor changes its width between batches, and keeps its cache."""
    tokens = prompt(oracle.model, 2 * BLOCK + 10, seed=45)
    greedy = Request(tokens, 30)
    (reply,) = client.generate([greedy])
    oracle.assert_answers([greedy], [reply])
    _, steps = assert_searched(client, oracle, [tokens, tokens + reply.outputs[0].tokens], 8)
    oracle.assert_answers([greedy], client.generate([greedy]))
    reused = latest_step(client).reused_blocks - steps[-1].reused_blocks
    assert_happened(reused, "blocks are reused after the beams have run")


@pytest.mark.extended
@pytest.mark.needs("beam-cache")
@pytest.mark.parametrize("offset", [-1, 1, 0], ids=["below", "above", "at"])
@on_all
def test_prompts_of_whole_blocks_that_fill_the_pool(client, oracle, offset):
    """Each beam gets its own copy of a prompt's last block, even of a full one.

    Three requests take 30 of the 36 blocks. A scheduler that counts that block once admits the
    fourth, which then finds no room.
    """
    lengths = [3 * BLOCK - 1] * 3 + [BLOCK + offset]
    prompts = [prompt(oracle.model, each, seed=46 + i) for i, each in enumerate(lengths)]
    settle_padding(client, PROBE)
    client.steps()
    _, steps = assert_searched(client, oracle, prompts, 24)
    assert_shared_a_step(steps, 3)


@on_pausing
def test_blocks_come_back_from_the_host(client, oracle):
    prompts = [prompt(oracle.model, 6 * BLOCK + 8, seed=60 + i) for i in range(10)]
    _, first = assert_searched(client, oracle, prompts, 2)  # 60 full blocks
    _, second = assert_searched(client, oracle, prompts[:1], 8)
    reused = second[-1].reused_blocks - first[-1].reused_blocks
    assert_happened(reused >= 6, "the host keeps a prompt")


@pytest.mark.parametrize("log_probs", [False, True], ids=["plain", "log-probs"])
@on_pausing
def test_beams_that_outgrow_the_pool(client, oracle, log_probs):
    """Four requests start in 7 blocks each and end in 11. A paused one starts from its prompt."""
    prompts = [prompt(oracle.model, 4 * BLOCK - 10, seed=50 + i) for i in range(4)]
    with assert_gives_blocks_back(client, PROBE):
        _, steps = assert_searched(client, oracle, prompts, 30, log_probs=log_probs)
    assert_paused(steps)
