"""Watching a runtime's KV cache through any client: its counters and its events."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.kv_tree import Tally, assert_sound_events
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.scenario import assert_no_leak, assert_well_timed, not_exercised
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.steps import Step
from trtllm_gate.testkit.models import inputs
from trtllm_gate.testkit.oracles.text import TextOracle
from trtllm_gate.testkit.scenarios.values import BLOCK, TOP_K

# The strict rules for KV events come from these releases' C++. 1.3.0rc7 rewrote the reuse tree.
STRICT_RULES_HOLD = ">=1.0.0,<1.3.0rc7"
PROBE = Request([5, 6, 7], max_tokens=1)


def idle_step(client: Client, probe: Request = PROBE) -> Step:
    """The last statistics of a short request, which show what an idle runtime holds on to."""
    for _ in range(3):  # on a busy machine, the LLM class may hand them over late
        assert_complete(client.generate([probe])[0], probe.max_tokens, probe.n)
        if steps := client.steps():
            return steps[-1]
    return not_exercised("the runtime reports statistics")


def latest_step(client: Client) -> Step:
    """The newest statistics, for the counters that only grow, such as that of reused blocks."""
    steps = client.steps()
    return steps[-1] if steps else idle_step(client)


def has_a_padded_step(steps: Sequence[Step]) -> bool:
    """Whether a step had 2 or 3 requests and no prompt, which the graphs of `PADDED` pad to 4."""
    return any(not step.starting and step.generating in (2, 3) for step in steps)


def settle_padding(client: Client, probe: Request) -> None:
    """Make a runtime that pads its batches take the blocks of its dummy request, which it keeps."""
    graphs = getattr(getattr(client.runtime, "args", None), "cuda_graph_config", None)
    if getattr(graphs, "enable_padding", False):
        client.generate([replace(probe, max_tokens=60)] * 3)
        assert_well_timed(has_a_padded_step(client.steps()), "a step is padded")


@contextmanager
def assert_gives_blocks_back(client: Client, probe: Request = PROBE) -> Iterator[Step | None]:
    """The runtime holds as many blocks after the `with` block as before.

    It gives the idle statistics from before, or None where the runtime reports none.
    """
    if not client.has_steps:
        yield None
        return
    settle_padding(client, probe)
    before = idle_step(client, probe)
    yield before
    try:
        assert_no_leak(before, idle_step(client, probe))
    except CheckFailed:
        assert_no_leak(before, idle_step(client, probe))  # a leak lasts, and a late record does not


class KvClient:
    """Sends requests, checks every token, and remembers all that the event stream may mention."""

    def __init__(self, client: Client, oracle: TextOracle) -> None:
        self.client, self.oracle = client, oracle
        self.sequences: list[list[int]] = []
        self.cancelled: list[list[int]] = []
        earlier = client.events()  # of other tests' requests, which are not known here
        self._first_event = earlier[-1].id + 1 if earlier else 0

    def sample(self, prompts: Sequence[list[int]], max_tokens: int, n: int = 1) -> list[list[int]]:
        """Send these prompts, and check the replies. Gives each prompt followed by its output."""
        requests = [Request(tokens, max_tokens, n, sampling=TOP_K) for tokens in prompts]
        first = len(self.sequences)
        self.assert_answers(requests, self.client.generate(requests))
        return self.sequences[first:]

    def assert_answers(self, requests: Sequence[Request], replies: Sequence[Reply]) -> None:
        self.oracle.assert_answers(requests, replies)
        for request, reply in zip(requests, replies, strict=True):
            outputs = [output.tokens for output in reply.outputs] or [[]]
            known = self.cancelled if reply.cancelled else self.sequences
            known += [request.prompt + tokens for tokens in outputs]

    def assert_sound_events(self, *, strict: bool = False) -> Tally:
        """The KV cache events fit the requests. Gives a tally of this test's own events."""
        events = self.client.events()
        options: dict[str, Any] = {
            "strict": strict and compat.native_code_is(STRICT_RULES_HOLD),
            "cancelled": [*self.cancelled, PROBE.prompt, [self.oracle.model.end_id]],
            "known_from": self._first_event,
        }
        return assert_sound_events(events, self.sequences, BLOCK, **options)


def overload_pool(
    kv: KvClient, seed: int, questions: int = 3, answer_tokens: int = 40, rounds: int = 3
) -> None:
    """Send more than the pool holds, and check every reply.

    Conversations that share a system prompt. By default they need twice a pool of 24 blocks.

    Each turn goes on from the very tokens of the one before, so that it meets the part-filled
    block which that turn left behind.
    """
    model = kv.oracle.model
    system = inputs.prompt(model, 2 * BLOCK + 5, seed)
    for round_ in range(rounds):
        lengths = [9 + 20 * i for i in range(questions)]
        asked = [system + inputs.prompt(model, length, seed + round_) for length in lengths]
        kv.sample(asked, answer_tokens, n=4)
        history = asked[0]
        for max_tokens in (7, 30, 30):
            history = kv.sample([history], max_tokens, n=2)[0]
    kv.sample([inputs.prompt(model, 200, seed + i) for i in range(4)], 8)
