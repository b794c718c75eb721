"""Playing a random workload through any client, and counting what it really reached."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from trtllm_gate.testkit.checks.scenario import assert_sane_counts
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.oracles.text import TextOracle
from trtllm_gate.testkit.scenarios.kv_cache import assert_gives_blocks_back
from trtllm_gate.testkit.scenarios.medusa import image_request
from trtllm_gate.testkit.scenarios.workload import RequestSpec, Workload, situations

STOPS = [[token] for token in range(3, 43)]  # about one token in twelve


def request_for(model: Llama, spec: RequestSpec) -> Request:
    table = None
    if spec.rows:
        image = image_request(model, spec.rows, spec.seed)
        tokens, table = image.prompt, image.table
    else:
        tokens = prompt(model, 65, spec.stem)[: spec.shared] + prompt(model, spec.own, spec.seed)
    return Request(
        tokens,
        spec.max_tokens,
        spec.n,
        streaming=spec.streaming,
        stop_words=STOPS if spec.stops else (),
        table=table,
        sampling={"top_k": spec.top_k, "seed": spec.seed},
    )


def play(client: Client, workload: Workload, requests: Sequence[Request]) -> list[Reply]:
    """Send each wave when the one before has its first response. Gives the replies."""
    replies: list[Reply] = []
    for _, pairs in groupby(zip(workload, requests, strict=True), key=lambda pair: pair[0].wave):
        specs, wave = zip(*pairs, strict=True)
        sent = client.send(wave)
        replies += sent
        doomed = [(s.cancel_after, r) for s, r in zip(specs, sent, strict=True) if s.cancelled]
        for reply in (reply for after, reply in doomed if after == 0):
            client.cancel(reply)
        if any(not (reply.done or reply.cancelled) for reply in replies):
            client.receive()
        for after, reply in sorted(doomed, key=lambda pair: pair[0]):
            if after > 0:
                client.wait_for_tokens(reply, after)
            if after != 0:
                client.cancel(reply)
    client.finish()
    return replies


def assert_plays_right(client: Client, oracle: TextOracle, workload: Workload) -> Counter[str]:
    """Play a workload, and check every reply. Gives how often each situation was reached."""
    requests = [request_for(oracle.model, spec) for spec in workload]
    with assert_gives_blocks_back(client) as before:
        replies = play(client, workload, requests)
        oracle.unrecorded().assert_answers(requests, replies)
        steps = client.steps()
    assert_sane_counts(steps)
    cancelled = [sum(len(each.tokens) for each in r.outputs) for r in replies if r.cancelled]
    reached = Counter(
        {
            "a pause": sum(step.paused for step in steps),
            "a reused block": steps[-1].reused_blocks - before.reused_blocks
            if before and steps
            else 0,
            "a start beside a running request": sum(
                bool(s.starting and s.generating) for s in steps
            ),
            "a cancellation before the first token": cancelled.count(0),
            "a cancellation after it": len(cancelled) - cancelled.count(0),
        }
    )
    print(f"asked for: {dict(situations(workload))}\nreached: {dict(reached)}")
    return reached
