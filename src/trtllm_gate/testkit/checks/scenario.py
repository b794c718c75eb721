"""Checks that what a test set out to provoke really happened, and of the runtime's counters."""

from collections.abc import Sequence
from typing import NoReturn

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.clients.steps import Step

_NOT_EXERCISED = "not-exercised"


class Mistimed(CheckFailed):
    """A scenario that depends on when requests arrive did not happen. The harness tries again."""


def assert_happened(condition: object, scenario: str) -> None:
    """Fail unless `condition` holds. `scenario` completes "the test proves nothing unless"."""
    if not condition:
        not_exercised(scenario)


def not_exercised(scenario: str) -> NoReturn:
    """Fail because what the test set out to provoke did not happen."""
    raise CheckFailed(_NOT_EXERCISED, f"the test proves nothing unless {scenario}")


def assert_well_timed(condition: object, scenario: str) -> None:
    """Like `assert_happened`, for what a stall can prevent. The test then gets another try."""
    if not condition:
        raise Mistimed(_NOT_EXERCISED, f"the test proves nothing unless {scenario}")


def assert_shared_a_step(steps: Sequence[Step], requests: int) -> None:
    most = max((step.starting + step.generating for step in steps), default=0)
    assert_well_timed(most >= requests, f"{requests} requests share a step; at most {most} did")


def assert_joined_a_batch(steps: Sequence[Step]) -> None:
    mixed = any(step.starting and step.generating for step in steps)
    assert_well_timed(mixed, "a prompt shares a step with a request that is generating")


def assert_paused(steps: Sequence[Step]) -> None:
    assert_well_timed(any(step.paused for step in steps), "a request is paused")


def assert_drafts_accepted_and_rejected(outputs: Sequence[Output], depth: int) -> None:
    """By the counts of tokens and steps, some draft was kept and some draft was not.

    The first step gives one token; a later one up to `depth` more, if drafts are accepted.
    """
    counts = [(len(output.tokens), output.steps or 0) for output in outputs]
    seen = f"(tokens and steps: {counts})"
    assert_happened(any(0 < steps < tokens for tokens, steps in counts), f"a draft is kept {seen}")
    rejected = any((steps - 2) * (depth + 1) >= tokens - 1 for tokens, steps in counts)
    assert_happened(rejected, f"a draft is rejected {seen}")


def assert_no_leak(before: Step, after: Step) -> None:
    """As many blocks are in use `after` as `before`.

    Each is the last record of a one-token request on an otherwise idle runtime.

    Both must show the same. That need not be 0: the record may be from before that request
    ended, a CUDA graph keeps a block, and some releases count a host cache as used.
    """
    expected, used = ((step.used_blocks, step.used_cross_blocks) for step in (before, after))
    if used != expected:
        message = f"{used} self and cross blocks are in use when idle, not {expected}"
        raise CheckFailed("kv-leak", message)


def assert_sane_counts(steps: Sequence[Step]) -> None:
    for step in steps:
        if not 0 <= step.free_blocks <= step.max_blocks or step.used_blocks < 0:
            raise CheckFailed("kv-stats", f"impossible block counts: {step}")


def assert_pool_holds(step: Step, tokens: int) -> None:
    """The pool is no larger than `tokens`, rounded up.

    Workers share a GPU, so a runtime must not take more than it was given.
    """
    if step.max_blocks * step.block_size >= tokens + 2 * step.block_size:
        message = f"asked for {tokens} tokens, got {step.max_blocks} blocks of {step.block_size}"
        raise CheckFailed("kv-pool", message)
