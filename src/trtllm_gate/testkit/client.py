"""One way to talk to any runtime, so that a text scenario is written once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from trtllm_gate.testkit.checks.kv_events import Event
from trtllm_gate.testkit.checks.outputs import Reply
from trtllm_gate.testkit.checks.scenario import Step

PATIENCE = 120  # seconds without any response; the first step may have kernels to compile


@dataclass(frozen=True)
class TextRequest:
    """With no `end_id` and no `stop_words`, each output has exactly `max_tokens` tokens."""

    prompt: list[int]
    max_tokens: int
    n: int = 1  # samples, or with `beams` the beams that come back
    beams: int = 1
    streaming: bool = False
    end_id: int | None = None  # PyTorch leaves it in the output, and engines do not
    stop_words: Sequence[Sequence[int]] = ()  # the one that ends an output stays in it
    bad_words: Sequence[Sequence[int]] = ()
    bias: Any = None  # a float32 tensor with one number for each token, added to the logits
    log_probs: bool = False
    logits: bool = False
    table: Any = None  # a prompt table, for the Executor
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `SamplingConfig` or `SamplingParams`, such as `top_k`. None at all is greedy."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of the Executor's `Request`, or of `LLM.generate_async`."""


class Client(Protocol):
    """It lives as long as its runtime. A request that is refused gets a reply with an `error`."""

    runtime: Any  # upstream's own object
    max_batch_size: int
    has_steps: bool  # whether this runtime reports statistics
    can_cancel: bool = True

    def send(self, requests: Sequence[TextRequest]) -> list[Reply]:
        """Do not wait. The replies fill up during `receive` and `finish`."""

    def receive(self) -> None:
        """Wait for the next responses."""

    def cancel(self, reply: Reply) -> None:
        """Ask the runtime to end this request, and set `reply.cancelled`."""

    def finish(self) -> None:
        """Wait until every reply is `done`, but for cancelled ones that the runtime dropped."""

    def steps(self) -> list[Step]:
        """The statistics since the last call, which may be an earlier test's."""

    def events(self) -> list[Event]:
        """All KV cache events since the runtime started."""

    def generate(self, requests: Sequence[TextRequest]) -> list[Reply]:
        replies = self.send(requests)
        self.finish()
        return replies

    def wait_for_tokens(self, reply: Reply, count: int = 1) -> None:
        """Until a streamed output has that many, or the request has ended."""
        while not reply.done and all(len(output.tokens) < count for output in reply.outputs):
            self.receive()
