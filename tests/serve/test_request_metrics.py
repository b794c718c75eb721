"""With `return_perf_metrics`, Prometheus and `/perf_metrics` count each request once.

https://github.com/NVIDIA/TensorRT-LLM/pull/13949
"""

import time

import pytest

from fixtures.setups.parsing import MEASURED
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.outcomes import fail, unsupported
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = [on(*MEASURED), pytest.mark.uses("--return_perf_metrics")]

COUNTERS = ("request_success_total", "e2e_request_latency_seconds_count")
REQUESTS = {
    "text": lambda stream: body(sentence(0), 4, stream, ignore_eos=True),
    "chat": lambda stream: body(conversation(0), 4, stream, ignore_eos=True),
    "responses": lambda stream: {"input": "the sun", "max_output_tokens": 4, "stream": stream},
}


def counts(server):
    """Each counter's sum over its labels. Since 1.2 their names have a prefix."""
    totals = dict.fromkeys(COUNTERS, 0.0)
    for line in server.get("/prometheus/metrics").splitlines():
        if (name := line.partition("{")[0].removeprefix("trtllm_")) in totals:
            totals[name] += float(line.split()[-1])
    return list(totals.values())


def soon(read, is_ready, seconds=2):
    """A stream's request is counted after its last chunk has been sent."""
    deadline = time.monotonic() + seconds
    while not is_ready(value := read()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return value


@each_way
@pytest.mark.parametrize("endpoint", REQUESTS)
def test_prometheus_counts_a_request(server, endpoint, stream):
    if not server.settings.get("return_perf_metrics"):
        unsupported("this server has no return_perf_metrics")
    before = counts(server)
    assert_choices(server.ask(**REQUESTS[endpoint](stream)))
    expected = [count + 1 for count in before]
    if (after := soon(lambda: counts(server), expected.__eq__)) != expected:
        message = f"one request took {', '.join(COUNTERS)} from {before} to {after}"
        fail("not-counted" if after == before else "wrong-statistics", message)


@pytest.mark.uses("--perf_metrics_max_requests")
def test_perf_metrics_give_a_requests_times_in_order(server):
    if not server.settings.get("perf_metrics_max_requests"):
        unsupported("this server has no perf_metrics_max_requests")
    server.get("/perf_metrics")  # to read them is to remove them
    assert_choices(server.ask(**REQUESTS["chat"](stream=False)))
    if len(records := server.get("/perf_metrics")) != 1:
        fail("not-counted", f"one request left {len(records)} records")
    times = records[0]["perf_metrics"]["timing_metrics"]
    moments = ("arrival", "first_scheduled", "first_token", "last_token")
    ordered = [times[f"{moment}_time"] for moment in moments]
    if ordered != sorted(ordered) or ordered[0] == ordered[-1]:
        fail("wrong-statistics", f"the times of {', '.join(moments)} are {ordered}")
