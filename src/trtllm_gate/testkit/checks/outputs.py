"""Checks of a reply's shape, which need no oracle."""

from collections.abc import Sequence

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.reply import Output, Reply


def assert_outputs(reply: Reply, n: int = 1) -> list[Output]:
    """The request succeeded with outputs 0 to n - 1, one each. Gives them in that order."""
    if reply.error is not None:
        raise CheckFailed("response-error", f"the request failed: {reply.error}")
    outputs = sorted(reply.outputs, key=lambda output: output.index)
    if (indices := [output.index for output in outputs]) != list(range(n)):
        raise CheckFailed("output-count", f"asked for {n} outputs, and got the indices {indices}")
    return outputs


def assert_complete(reply: Reply, length: int, n: int = 1) -> list[Output]:
    """As `assert_outputs`, and each output has exactly `length` tokens."""
    outputs = assert_outputs(reply, n)
    for output in outputs:
        assert_length(output, length)
    return outputs


def assert_length(output: Output, length: int) -> None:
    if len(output.tokens) != length:
        message = f"output {output.index} has {len(output.tokens)} tokens, not {length}"
        raise CheckFailed("output-length", f"{message} (finish reason: {output.finish})")


def assert_finish(outputs: Sequence[Output], *reasons: str) -> None:
    """Each output ends with one of these finish reasons."""
    given = [output.finish for output in outputs]
    if wrong := [reason for reason in given if reason not in reasons]:
        signature = "finish-reason" if any(wrong) else "no-finish-reason"
        raise CheckFailed(signature, f"each should end with {' or '.join(reasons)}; got {given}")


def assert_stops_at(output: Output, expected: Sequence[int], last: Sequence[int]) -> None:
    """The tokens are `expected`, with or without the `last` that ended them. Backends differ."""
    if output.tokens not in (list(expected), [*expected, *last]):
        message = f"output {output.index} should stop at {list(last)} after {list(expected)}"
        signature = _kind_of_difference(output.tokens, [*expected, *last])
        raise CheckFailed(signature, f"{message}, and is {output.tokens}")


def assert_ends_properly(
    output: Output,
    max_tokens: int,
    stop_words: Sequence[Sequence[int]] = (),
    end_id: int | None = None,
    *,
    cancelled: bool = False,
) -> None:
    """It ends with its first stop word or end token, or else at `max_tokens`.

    Engines leave the end token out, so for them only the finish reason can say that it came.
    """
    tokens = output.tokens
    words = [list(word) for word in stop_words] + ([] if end_id is None else [[end_id]])
    for end in range(1, len(tokens)):
        if word := next((word for word in words if tokens[:end][-len(word) :] == word), None):
            raise CheckFailed("stop", f"output {output.index} goes on after {word}: {tokens}")
    stopped = any(tokens[-len(word) :] == word for word in words)
    hidden_end = end_id is not None and output.finish == "stop"
    if len(tokens) > max_tokens or not (stopped or hidden_end or cancelled):
        assert_length(output, max_tokens)


def assert_tokens(output: Output, expected: Sequence[int]) -> None:
    if output.tokens != list(expected):
        signature = _kind_of_difference(output.tokens, expected)
        raise CheckFailed(signature, f"got {output.tokens}, not {list(expected)}")


def _kind_of_difference(tokens: Sequence[int], expected: Sequence[int]) -> str:
    """Whether a token is wrong, or only the place where the output ends."""
    if any(one != other for one, other in zip(tokens, expected, strict=False)):
        return "wrong-token"
    return "wrong-stop-at-first-token" if 1 in (len(tokens), len(expected)) else "stop"


def assert_all_different(outputs: Sequence[Output]) -> None:
    if (count := len({tuple(output.tokens) for output in outputs})) != len(outputs):
        raise CheckFailed("same-samples", f"{len(outputs)} outputs hold {count} different ones")


def assert_refused(reply: Reply) -> None:
    """The request got an error of any kind. refusals.py has the stricter checks of the suite."""
    if not reply.error:
        raise CheckFailed("not-refused", f"a bad request got no error message: {reply.outputs}")
