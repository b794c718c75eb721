"""Random mixtures of n, sampling, streaming, stops, cancelling, shared prompts and tables."""

from collections import Counter
from dataclasses import replace

import pytest

from fixtures.setups.executor import short_steps
from fixtures.setups.groups import PAUSING
from fixtures.setups.llm import defaults, pytorch, tensorrt
from fixtures.setups.medusa import llama_table, medusa
from fixtures.setups.ngram import ngram
from fixtures.setups.whisper import float16
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_sane_counts, assert_well_timed
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.playing import assert_plays_right, play
from trtllm_gate.testkit.scenarios.requirements import require_sound_pauses
from trtllm_gate.testkit.scenarios.speech import speech_probe, speech_request
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.usefixtures("allow_greedy_n")


@pytest.fixture
def soak_text(client, oracle, soak, pytestconfig):
    """Plays workloads, with each request as `fit` makes it, and demands what must be reached."""

    def run(fit, *must_reach):
        reached = Counter()

        def play_one(workload):
            fitted = [fit(replace(spec, n=min(spec.n, client.max_batch_size))) for spec in workload]
            if not client.can_cancel:
                fitted = [replace(spec, cancelled=False) for spec in fitted]
            if compat.is_pytorch(client.runtime) and compat.has_known_issue("stream-overtakes"):
                fitted = [unstreamed_if_uneven(spec) for spec in fitted]
            reached.update(assert_plays_right(client, oracle, fitted))

        soak(play_one)
        if client.has_steps and not pytestconfig.getoption("workload"):
            for situation in must_reach:
                assert_well_timed(reached[situation], f"a workload reaches {situation}")

    return run


def text(spec):
    """The request with no prompt table, and with a prompt of its own if it is cancelled.

    A request that is cancelled between chunks spoils the cache for prompts that begin like it.
    That has a test and a known issue of its own, and would hide all else here.
    """
    if spec.cancelled:
        spec = replace(spec, shared=0, own=spec.prompt_length)
    return replace(spec, rows=0)


def unstreamed_if_uneven(spec):
    """The request, not streamed if its samples may end apart: see the issue stream-overtakes."""
    return replace(spec, streaming=False) if spec.n > 1 and spec.stops else spec


@on(*PAUSING)
def test_sampling_in_a_tight_pool(client, soak_text):
    require_sound_pauses(client)
    soak_text(text, "a pause", "a reused block", "a start beside a running request")


@on(short_steps, tensorrt, pytorch, defaults)
def test_sampling(soak_text):
    soak_text(text, "a reused block", "a start beside a running request")


@on(ngram)
def test_ngram(soak_text):
    """Stop words beside drafts have a known issue, and tests of their own in test_ngram.py."""
    soak_text(lambda spec: replace(text(spec), stops=False, n=min(spec.n, 2)), "a reused block")


@on(llama_table)
def test_prompt_tables(soak_text):
    soak_text(lambda spec: spec, "a start beside a running request")


@on(medusa)
def test_medusa(soak_text):
    soak_text(lambda spec: replace(spec, n=1, top_k=1, rows=0), "a start beside a running request")


@on(float16)
def test_whisper(client, oracle, soak):
    def clip_for(spec):
        return mel(10 + 2 * (spec.seed % 1496), oracle.model.n_mels, spec.seed)

    def request_for(spec):
        return speech_request(oracle, clip_for(spec), spec.max_tokens, streaming=spec.streaming)

    def play_one(workload):
        with assert_gives_blocks_back(client, speech_probe(oracle)):
            replies = play(client, workload, [request_for(spec) for spec in workload])
            assert_sane_counts(client.steps())
        for spec, reply in zip(workload, replies, strict=True):
            sent = min(len(assert_outputs(reply)[0].tokens), spec.max_tokens)
            limit = sent if spec.cancelled else spec.max_tokens
            oracle.unrecorded().assert_transcribed(clip_for(spec), reply, limit)

    # Each cancellation comes with its wave's first response.
    soak(lambda workload: play_one([replace(spec, cancel_after=-1) for spec in workload]))
