"""What probes and dashboards read.

The file's name puts it before test_memory.py, whose statistics could take minutes to fetch.
"""

from fixtures.setups.server import served, served_in_bulk
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import sentence
from trtllm_gate.testkit.setups import on


@on(served)
def test_the_probe_that_generates(server):
    """The server sends itself a chat request, which must get status 200, or `get` fails."""
    server.get("/health_generate")


@on(served_in_bulk)
def test_metrics_show_a_requests_steps(server):
    request = body(sentence(0), 8, ignore_eos=True)
    assert_choices(server.ask(**request))  # they are promised only after a first request
    server.get("/metrics")  # to read them is to remove them
    assert_choices(server.ask(**request))
    steps = server.get("/metrics")
    prompts = sum(step["inflightBatchingStats"]["numContextRequests"] for step in steps)
    generating = sum(step["inflightBatchingStats"]["numGenRequests"] for step in steps)
    if prompts != 1 or generating not in (7, 8):  # with overlap, one more step may begin
        message = f"8 tokens took {prompts} step(s) for the prompt and {generating} more"
        fail("wrong-statistics", message)
    assert all(step["kvCacheStats"]["maxNumBlocks"] > 0 for step in steps)
