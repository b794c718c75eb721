"""What the tests of a service record, so that a verdict can compare the two sides."""

from dataclasses import dataclass, field

ANSWER, CAPACITY = "service/answer", "service/capacity"
"""The names of the outputs that hold an `AnswerShape` and a `Capacity`."""


@dataclass(frozen=True)
class AnswerShape:
    """What is kept of the answer to a private request."""

    place: str  # such as "line 4"
    status: int
    fields: list[str] = field(default_factory=list)
    finishes: list[str] = field(default_factory=list)
    """For each choice."""
    text_digest: str = ""
    """Finish reasons can be compared only where the model wrote the same."""
    prompt_tokens: int | None = None


@dataclass(frozen=True)
class Capacity:
    """What a release chose, in tokens, when it was left to size the server."""

    pool: int | None
    longest_sequence: int | None
    free_bytes: int
    """On the GPU before the start. The pool is a share of them."""
