"""What a request got back, in one form for every runtime."""

from dataclasses import dataclass, field
from typing import Any

from trtllm_gate.testkit.clients.request import Request


@dataclass
class Output:
    """One generated sequence: a sample or a beam."""

    index: int
    tokens: list[int] = field(default_factory=list)
    finish: str | None = None  # "length", "stop" or "cancelled"
    chunks: list[int] = field(default_factory=list)  # how many tokens each response brought
    steps: int | None = None
    log_probs: list[float] | None = None
    score: float | None = None  # the cumulative log probability
    logits: Any = None
    text: str = ""  # with a tokenizer. Of a stream, it is the pieces that were sent, put together
    stop_reason: int | str | None = None  # the stop token or stop string that ended it


@dataclass
class Reply:
    """A request's outputs, or its error. It fills up while the request runs."""

    outputs: list[Output] = field(default_factory=list)
    error: str | None = None
    done: bool = field(default=False, compare=False)  # its final response has come
    cancelled: bool = field(default=False, compare=False)  # the client asked for that
    error_kind: str = field(default="", compare=False)  # such as "RequestError" or "HTTP 400"
    is_refusal: bool = field(default=False, compare=False)
    """Its error is of the kind with which this runtime turns a request down."""
    request: Request | None = field(default=None, compare=False, repr=False)
    result: Any = field(default=None, compare=False, repr=False)  # the `LLM`'s own object
    seen: list[Any] = field(default_factory=list, compare=False, repr=False)
    """What the request's `watch` returned at each response."""


def reply_for(error: Exception, *, is_refusal: bool = False) -> Reply:
    """The reply to a request for which the runtime raised `error` at once."""
    kind = type(error).__name__
    return Reply(error=str(error), error_kind=kind, is_refusal=is_refusal, done=True)
