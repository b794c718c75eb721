"""What the `LLM` class reports of its steps and of each request agrees with what was sent."""

import pytest

from fixtures.setups.llm import no_overlap, pytorch
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.clients.llm import drain
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.effects import results_of
from trtllm_gate.testkit.scenarios.kv_cache import PROBE
from trtllm_gate.testkit.scenarios.values import BLOCK
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.needs("request-metrics")
TIMES = ("arrival_time", "first_scheduled_time", "first_token_time", "last_token_time")


def assert_counted(what, reported, least, most=None):
    if not least <= reported <= (most or least):
        expected = f"{least} to {most}" if most else least
        fail("wrong-statistics", f"{what}: {reported} reported, not {expected}")


def records_of(client, requests):
    """Send these requests, and give the statistics of their steps as upstream has them.

    It reads twice, since on a busy machine the last records may miss the first wait.
    """
    client.generate(requests)
    return drain(client.runtime.get_stats) + drain(client.runtime.get_stats)


def metrics_of(client, request):
    (result,) = results_of(client, [with_sampling(request, return_perf_metrics=True)])
    if (metrics := result.outputs[0].request_perf_metrics) is None:
        fail("option-ignored", "the output has no request_perf_metrics")
    return metrics


@on(pytorch, no_overlap)
@pytest.mark.about("chunks")
def test_the_steps_add_up_to_the_requests(client, model):
    """On `pytorch`, long prompts come in chunks. A new prompt may begin like a cached one."""
    sizes = [(300, 1), (9, 12), (140, 5), (33, 2), (20, 1), (70, 9)]
    requests = [Request(prompt(model, size, seed=12132), new) for size, new in sizes]
    records_of(client, [PROBE])
    records = records_of(client, requests)
    completed = sum(record["numCompletedRequests"] for record in records)
    assert_counted("numCompletedRequests", completed, len(requests))
    computed = sum(record["inflightBatchingStats"]["numCtxTokens"] for record in records)
    sent = sum(size for size, _ in sizes)
    assert_counted("numCtxTokens", computed, sent - len(requests), sent)


@on(pytorch)
def test_the_times_of_a_request(client, model):
    metrics = metrics_of(client, Request(prompt(model, 20, seed=6364), 10))
    times = [getattr(metrics.timing_metrics, name) for name in TIMES]
    if not times[0] or times != sorted(set(times)):
        fail("wrong-times", f"{TIMES} should follow each other, and are {times}")


@on(pytorch)
@pytest.mark.about("chunks")
def test_the_first_token_is_dated_after_the_last_chunk(client, model):
    """`first_iter` is set along with `first_token_time`, and can be checked without a clock."""
    metrics = metrics_of(client, Request(prompt(model, 9 * BLOCK, seed=6364), 10))
    steps = metrics.last_iter - metrics.first_iter
    if 9 < steps <= 12:  # the prompt has three chunks
        fail("first-token-too-early", f"{steps} steps are counted after the first token, not 9")
    assert_counted("steps after the first token", steps, 9)


@on(pytorch)
@pytest.mark.about("reuse")
def test_the_blocks_that_a_request_reused(client, model):
    start = prompt(model, 3 * BLOCK, seed=3785)
    client.generate([Request([*start, 5], 2)])
    blocks = metrics_of(client, Request(start + [6] * (BLOCK + 8), 2)).kv_cache_metrics
    assert_counted("num_reused_blocks", blocks.num_reused_blocks, 3)
    assert_counted("num_missed_blocks", blocks.num_missed_blocks, 2)
    assert_counted("kv_cache_hit_rate", blocks.kv_cache_hit_rate, 0.59, 0.61)
