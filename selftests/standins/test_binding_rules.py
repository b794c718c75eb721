"""The bindings take and refuse what the compiled ones do."""

import json
import pickle

import pytest
from rig.bindings import request_of

from trtllm_gate.standins.bindings.enums import FinishReason, LlmRequestState
from trtllm_gate.standins.bindings.executor_options import (
    DecodingConfig,
    ExecutorConfig,
    KvCacheConfig,
)
from trtllm_gate.standins.bindings.request_options import Request, SamplingConfig
from trtllm_gate.standins.bindings.results import IterationStats, KvCacheStats, deserialize_result

REFUSED = {
    "float for an integer": (TypeError, lambda: SamplingConfig(top_k=2.0)),
    "negative seed": (TypeError, lambda: SamplingConfig(seed=-1)),
    "33 bits": (TypeError, lambda: Request([2**31], 1)),
    "text for tokens": (TypeError, lambda: Request("12", 1)),
    "top_p of 0": (RuntimeError, lambda: SamplingConfig(top_p=0)),
    "more results than beams": (RuntimeError, lambda: SamplingConfig(2, num_return_sequences=3)),
    "empty prompt": (RuntimeError, lambda: Request([], 1)),
    "no tokens wanted": (RuntimeError, lambda: Request([1], 0)),
    "all of the memory": (RuntimeError, lambda: KvCacheConfig(free_gpu_memory_fraction=1)),
    "bad value set later": (RuntimeError, lambda: setattr(KvCacheConfig(), "max_tokens", 0)),
    "choices with no mode": (RuntimeError, lambda: DecodingConfig(medusa_choices=[[0]])),
}


@pytest.mark.parametrize(("error", "call"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_is_the_releases_own_failure(error, call, capfd):
    with pytest.raises(error):
        call()
    assert capfd.readouterr().err == ""


def test_dir_gives_only_the_fields():
    listed = {name for name in dir(SamplingConfig) if not name.startswith("__")}
    assert listed == set(vars(SamplingConfig()))


def test_values_are_narrowed_and_copied():
    cache = KvCacheConfig(max_tokens=5, max_attention_window=[8])
    config = ExecutorConfig(kv_cache_config=cache)
    cache.max_tokens = 6
    cache.max_attention_window.append(9)
    assert (config.kv_cache_config.max_tokens, cache.max_attention_window) == (5, [8])
    assert SamplingConfig(top_p=0.9).top_p == 0.8999999761581421


def test_a_pickle_keeps_the_releases_own_attributes():
    request = Request([1, 2], 3, sampling_config=SamplingConfig(top_k=4))
    request.py_extra = "kept"
    copy = pickle.loads(pickle.dumps(request))
    assert (copy.input_token_ids, copy.sampling_config.top_k, copy.py_extra) == ([1, 2], 4, "kept")


def test_statistics_have_the_names_of_cpp():
    stats = IterationStats(iter_latency_ms=2, kv_cache_stats=KvCacheStats(max_num_blocks=3))
    record = json.loads(stats.to_json_str())
    assert (record["iterLatencyMS"], record["kvCacheStats"]["maxNumBlocks"]) == (2, 3)
    assert record["specDecodingStats"] is None


def result_of(request):
    serialized, _ = request.create_serialized_result()
    return deserialize_result(serialized) if serialized else None


def test_a_stream_gets_each_token_once():
    request = request_of(1, [5, 6], streaming=True)
    request.state = LlmRequestState.GENERATION_IN_PROGRESS
    request.add_new_token(7, 0)
    assert result_of(request).output_token_ids == [[7]]
    assert result_of(request) is None
    request.add_new_token(8, 0)
    request.finish_by_reason(FinishReason.LENGTH)
    last = result_of(request)
    assert (last.output_token_ids, last.finish_reasons) == ([[8]], [FinishReason.LENGTH])


def test_children_have_their_own_seeds_and_tokens_and_end_together():
    parent = request_of(1, [5], sampling={"num_return_sequences": 3, "seed": 10})
    family = [parent, parent.create_child_request(2), parent.create_child_request(3)]
    assert [each.sampling_config.random_seed for each in family] == [[10], [11], [12]]
    with pytest.raises(RuntimeError):
        parent.create_child_request(4)
    results = []
    for request in reversed(family):
        request.add_new_token(request.request_id, 0)
        request.finish_by_reason(FinishReason.LENGTH)
        results.append(result_of(request))
    seen = [(each.sequence_index, each.output_token_ids, each.is_final) for each in results]
    assert seen == [(2, [[5, 3]], False), (1, [[5, 2]], False), (0, [[5, 1]], True)]


@pytest.mark.parametrize(("limit", "prompt", "left"), [(9, [5, 6, 7, 8], 2), (3, [5, 6, 7], 3)])
def test_a_pause_turns_output_into_prompt_up_to_the_limit(limit, prompt, left):
    request = request_of(1, [5, 6], 4)
    request.add_new_token(7, 0)
    request.add_new_token(8, 0)
    request.pause(limit)
    assert (request.get_tokens(0), request.max_new_tokens) == (prompt, left)
    assert request.is_context_init_state
    assert (request.context_chunk_size, request.orig_prompt_len) == (len(prompt), 2)


@pytest.mark.parametrize(("reused", "chunk"), [(4, 8), (6, 6), (14, 6)])
def test_a_chunk_after_reuse_ends_with_a_block_or_the_prompt(reused, chunk):
    request = request_of(1, range(20))
    request.context_chunk_size = 8
    request.set_prepopulated_prompt_len(reused, 4)
    assert request.is_first_context_chunk
    assert (request.context_current_position, request.context_chunk_size) == (reused, chunk)
