"""What the release chooses when it sizes the server, with no cap of the gate's on its memory.

The test records the KV pool and the longest sequence, and the verdict blocks on a large drop.
"""

import pytest

from fixtures.setups.services import UNSIZED
from trtllm_gate.services.fitting import size_in
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.clients.server.capacity import capacity_of
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.setups import on, setup_of


@pytest.mark.alone(with_start=True)
@on(*UNSIZED)
def test_it_starts_at_its_own_sizes(request, free_bytes, server, record_output):
    assert_choices(server.ask(**body([5, 6, 7], 4, ignore_eos=True)))
    asked_for = size_in(setup_of(request.node).deployment, "max_seq_len")
    record_output(*capacity_of(server, asked_for, free_bytes))
