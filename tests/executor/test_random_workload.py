"""Random mixtures of n, sampling, streaming, stops, cancelling, shared prompts and tables."""

from dataclasses import replace
from itertools import groupby

import tensorrt_llm.bindings.executor as trtllm

from fixtures.executor import Exchange, kv_cache, last_step
from fixtures.kv_cache import BLOCK
from fixtures.medusa import Case, image_case, llama_table, medusa
from fixtures.setups import on, setup_for
from fixtures.whisper import float16, speech_request
from trtllm_gate.testkit.checks.outputs import assert_ends_properly, assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_no_leak, assert_sane_counts
from trtllm_gate.testkit.models.inputs import mel, prompt

STOPS = range(3, 43)  # about one token in twelve


@setup_for("executor", "llama", model="tiny-llama")
def tight_pool():
    return trtllm.ExecutorConfig(
        kv_cache_config=kv_cache(24 * BLOCK, enable_block_reuse=True),
        scheduler_config=trtllm.SchedulerConfig(trtllm.CapacitySchedulerPolicy.MAX_UTILIZATION),
        enable_chunked_context=True,
    )


def exchange_of(executor, workload, request_for):
    """Gives each request's reply, and checks that no block is left in use."""
    probe = replace(workload[0], max_tokens=1, n=1, streaming=False)
    before = last_step(executor, request_for(probe))
    exchange = Exchange(executor)
    for _, asks in groupby(workload, key=lambda ask: ask.wave):
        wave = list(asks)
        ids = exchange.send([request_for(ask) for ask in wave])
        exchange.receive()
        for ask, request_id in zip(wave, ids, strict=True):
            if ask.cancelled:
                executor.cancel_request(request_id)
    replies = exchange.finish()
    assert_sane_counts(exchange.steps)
    assert_no_leak(before, last_step(executor, request_for(probe)))
    return zip(workload, replies, strict=True)


def play_text(executor, oracle, workload):
    def case_for(ask):
        if ask.rows:
            return image_case(oracle.model, ask.rows, ask.seed)
        stem = prompt(oracle.model, 65, ask.stem)[: ask.shared]
        return Case(stem + prompt(oracle.model, ask.own, ask.seed))

    def request_for(ask):
        sampling = {"num_return_sequences": ask.n, "top_k": ask.top_k, "seed": ask.seed}
        stops = {"stop_words": [[token] for token in STOPS]} if ask.stops else {}
        options = {"streaming": ask.streaming, "sampling": sampling, **stops}
        return case_for(ask).request(ask.max_tokens, **options)

    for ask, reply in exchange_of(executor, workload, request_for):
        case = case_for(ask)
        for output in assert_outputs(reply, ask.n):
            oracle.assert_sampled(case.prompt, output, case.table, top_k=ask.top_k)
            stops = [[token] for token in STOPS] if ask.stops else []
            assert_ends_properly(output, ask.max_tokens, stops, cancelled=ask.cancelled)


@on(tight_pool)
def test_sampling_in_a_tight_pool(executor, oracle, soak):
    soak(lambda asks: play_text(executor, oracle, [replace(ask, rows=0) for ask in asks]))


@on(llama_table)
def test_prompt_tables(executor, oracle, soak):
    soak(lambda asks: play_text(executor, oracle, [replace(a, n=min(a.n, 4)) for a in asks]))


@on(medusa)
def test_medusa(executor, oracle, soak):
    greedy_text = {"n": 1, "top_k": 1, "rows": 0}
    soak(lambda asks: play_text(executor, oracle, [replace(ask, **greedy_text) for ask in asks]))


@on(float16)
def test_whisper(executor, oracle, soak):
    def clip_for(ask):
        return mel(10 + 2 * (ask.seed % 1496), oracle.model.n_mels, ask.seed)

    def request_for(ask):
        return speech_request(oracle, clip_for(ask), ask.max_tokens, streaming=ask.streaming)

    def play(workload):
        for ask, reply in exchange_of(executor, workload, request_for):
            sent = min(len(assert_outputs(reply)[0].tokens), ask.max_tokens)
            limit = sent if ask.cancelled else ask.max_tokens
            oracle.unrecorded().assert_transcribed(clip_for(ask), reply, limit)

    soak(play)
