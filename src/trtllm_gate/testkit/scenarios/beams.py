"""Requests for beam search, and their check."""

from collections.abc import Sequence
from typing import Any

from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete
from trtllm_gate.testkit.checks.scenario import not_exercised
from trtllm_gate.testkit.checks.tokens import log_probs_of
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.executor import ExecutorClient
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.oracles.text import TextOracle

WIDTH = 4
PROBE = Request([5, 6, 7], max_tokens=2, n=WIDTH, beams=WIDTH)


def beams(
    client: Client, tokens: list[int], max_tokens: int, log_probs: bool = True, **fields: Any
) -> Request:
    """A request for `WIDTH` beams, by default with log probabilities, which bring the scores.

    PyTorch gives a beam only the values of its own tokens, which is `logprobs=0`.
    """
    request = Request(tokens, max_tokens, n=WIDTH, beams=WIDTH, log_probs=log_probs, **fields)
    if log_probs and not isinstance(client, ExecutorClient):
        return with_sampling(request, logprobs=0)
    return request


def assert_beams(oracle: TextOracle, requests: Sequence[Request], replies: Sequence[Reply]) -> None:
    """Each reply has different beams, with the right tokens and scores."""
    for request, reply in zip(requests, replies, strict=True):
        outputs = assert_complete(reply, request.max_tokens, WIDTH)
        assert_all_different(outputs)
        for output in outputs:
            oracle.assert_beam(request.prompt, output, WIDTH)


def with_an_early_end(oracle: TextOracle) -> tuple[Request, list[int]]:
    """A request whose best beam of two tokens ends there, with a better score than a long one."""
    for seed in range(40):
        tokens = prompt(oracle.model, 9, seed)
        firsts = oracle.reference.logits(tokens, [0])[0].argsort()[::-1].tolist()
        paths = []
        for first in firsts[: WIDTH + 2]:
            logits = oracle.reference.logits(tokens, [first, 0])
            path = [first, int(logits[1].argmax())]
            paths.append((log_probs_of(path, logits).sum(), path))
        (other, _), (score, best) = sorted(paths)[-2:]
        clear = score - other > 2 * oracle.tolerance and best[0] == firsts[0]
        if clear and best[1] not in firsts[: 4 * WIDTH]:
            return Request(tokens, 10, n=WIDTH, beams=WIDTH, end_id=best[1]), best
    return not_exercised("some prompt has a clear best beam")
