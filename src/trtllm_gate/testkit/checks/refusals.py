"""Telling a refusal from an error.

A release may turn a request down. That counts as a refusal only if the error is of the release's
own kind for refusals, costs no other request its answer, and leaves the runtime working.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.outputs import assert_refused
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.outcomes import Refused, refused

# What else upstream calls an option in its messages. "bad" and "stop" alone are in many errors.
_NAMES = {
    "bad": ("bad_words",),
    "bad_token_ids": ("bad_token_ids", "bad_words"),
    "stop": ("stop_words",),
    "stop_token_ids": ("stop_token_ids", "stop_words"),
    "min_tokens": ("min_tokens", "min_length"),
    "log_probs": ("logprobs", "return_log_probs"),
    "logits": ("return_generation_logits", "generation logits"),
    "temperature": ("temperature", "greedy decoding", "allow_advanced_sampling"),
}
_UNSUPPORTED = re.compile(r"support|not (?:yet )?implemented|compatible|requires", re.IGNORECASE)
_NEIGHBOUR_TOKENS = 24


def assert_refused_alone(client: Client, reply: Reply) -> None:
    """The reply is a proper refusal. This sends its request again, between two plain ones."""
    assert_refused(reply)
    if not reply.is_refusal:
        message = f"the request got a {reply.error_kind}, which is no refusal: {reply.error}"
        raise CheckFailed("internal-error", message)
    assert reply.request, "a client gives each reply its request"
    _assert_still_serves(client, reply)
    neighbour = client.plain_request([5, 6, 7], _NEIGHBOUR_TOKENS)
    before, again, after = client.generate([neighbour, reply.request, neighbour])
    assert_neighbours_served([before, after])
    assert_refused(again)
    _assert_still_serves(client, reply)


def end_if_refused(client: Client, reply: Reply, *options: str) -> None:
    """End the test as `refused` if the reply is a proper refusal that names one of `options`.

    Any other error is left for the test's own checks, which fail on it.
    """
    if not reply.is_refusal:
        return
    for option in options:
        names = "|".join(map(re.escape, _NAMES.get(option, [option])))
        if re.search(rf"\b({names})\b", reply.error or "", re.IGNORECASE):
            assert_refused_alone(client, reply)
            refused(f"this release refuses {option}: {reply.error}")


@contextmanager
def ending_if_refused() -> Iterator[None]:
    """Around a runtime's start: end the test as `refused` if the release turns its options down.

    Its argument classes do so with pydantic's error. Later checks raise or assert, as a bug would,
    so their message must say that something is not supported.
    """
    try:
        yield
    except Exception as error:
        cause = error.__cause__ or error  # an error in the LLM's worker comes wrapped
        is_check = isinstance(cause, ValueError | AssertionError | NotImplementedError)
        if type(cause).__name__ == "ValidationError" or (
            is_check and _UNSUPPORTED.search(str(cause))
        ):
            raise Refused(f"this release refuses to start so: {cause}") from None
        raise


def assert_neighbours_served(replies: Sequence[Reply]) -> None:
    """No plain request failed, whatever became of another request in its batch."""
    for reply in replies:
        if reply.error is not None:
            raise CheckFailed("engine-step", f"a neighbour failed too: {reply.error}")


def _assert_still_serves(client: Client, refusal: Reply) -> None:
    if (error := client.ask(client.plain_request([5, 6, 7], 2)).error) is not None:
        message = f"after the refusal {refusal.error!r}, a plain request fails: {error}"
        raise CheckFailed("runtime-down", message)
