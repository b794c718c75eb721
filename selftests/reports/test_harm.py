import pytest

from trtllm_gate.reports.harm import harm_of
from trtllm_gate.verdict.changes import Change, Effect, Kind

SIGNATURES = {
    "dies or hangs": "event-loop cuda-error runtime-down no-final-response queue-blocked",
    "fails": "slice ValueError response-error now-refused not-exercised kv-leak",
    "wrong output": "wrong-token wrong-ranking wrong-after-a-pause greedy-only race",
    "wrong values": "too-few-log-probs rank-always-1 wrong-usage no-finish-reason",
}


@pytest.mark.parametrize("harm", SIGNATURES)
def test_a_signature_tells_the_harm(harm):
    changes = (
        Change("a::b", Kind.REGRESSION, it, Effect.BLOCKED) for it in SIGNATURES[harm].split()
    )
    assert {str(harm_of(change, None)) for change in changes} == {harm}
