"""A check that needs no oracle: the same requests, among other neighbours, give the same."""

from collections.abc import Sequence

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.tokens import FLOAT16_TOLERANCE, assert_close
from trtllm_gate.testkit.clients.reply import Output


def assert_alike(outputs: Sequence[Output], repeats: Sequence[Output]) -> None:
    """Two greedy runs in batches of the same shape have about the same tokens and values.

    Rounding may decide a near-tie the other way. The two best tokens are then about as likely,
    and it does not happen to most requests.
    """
    pairs = list(zip(outputs, repeats, strict=True))
    for output, repeat in pairs:
        upto = _comparable(output.tokens, repeat.tokens)
        assert_close("log-probs", _first(upto, repeat), _first(upto, output), FLOAT16_TOLERANCE)
    if 2 * (parted := sum(output.tokens != repeat.tokens for output, repeat in pairs)) > len(pairs):
        message = f"{parted} of {len(pairs)} outputs changed when only their neighbours did"
        raise CheckFailed("wrong-token", message)


def _comparable(one: list[int], other: list[int]) -> int:
    """How many tokens were chosen after the same context."""
    same = [a == b for a, b in zip(one, other, strict=False)]
    return len(same) if all(same) else same.index(False) + 1


def _first(count: int, output: Output) -> list[float]:
    if len(found := (output.log_probs or [])[:count]) < count:
        raise CheckFailed("wrong-log-probs", f"{count} tokens have {len(found)} log probabilities")
    return found
