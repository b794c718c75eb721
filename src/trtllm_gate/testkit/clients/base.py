"""The one way to talk to any runtime, so that a scenario is written once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from trtllm_gate.testkit.clients.kv_events import Event
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.steps import Step

PATIENCE = 120  # seconds without any response; waiting.py has the exception


class Client:
    """Sends requests to one runtime, and lives as long as it does.

    A request that fails or is refused gets a reply with an `error`. A subclass has `send`. The
    other methods suit a runtime that answers at once and keeps no statistics.
    """

    runtime: Any  # upstream's own object
    max_batch_size: int
    has_steps = False  # whether this runtime reports statistics
    can_cancel = True
    only_width = 1  # with more, every request must be a beam search of this width

    def plain_request(self, prompt: list[int], max_tokens: int, **fields: Any) -> Request:
        """A request with no option, which this runtime is sure to serve."""
        return Request(prompt, max_tokens, n=self.only_width, beams=self.only_width, **fields)

    def ending_as_the_model_does(self, end_id: int) -> dict[str, Any]:
        """The fields of a request that ends at the model's own end token, with no stop word."""
        return {"end_id": end_id}

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """Send the requests together, and wait for all their replies."""
        replies = self.send(requests)
        self.finish()
        return replies

    def ask(self, request: Request) -> Reply:
        """Send one request, and wait for its reply."""
        return self.generate([request])[0]

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        """Send the requests, and do not wait. The replies fill up during `receive` and `finish`."""
        raise NotImplementedError

    def receive(self) -> None:
        """Wait for the next responses."""

    def wait_for_tokens(self, reply: Reply, count: int = 1) -> None:
        """Wait until a streamed output has that many tokens, or the request has ended."""
        while not reply.done and all(len(output.tokens) < count for output in reply.outputs):
            self.receive()

    def cancel(self, reply: Reply) -> None:
        """Ask the runtime to end this request, and set `reply.cancelled`."""
        raise TypeError(f"{type(self).__name__} cannot cancel a request")

    def finish(self) -> None:
        """Wait until every reply is `done`, but for cancelled ones that the runtime dropped."""

    def steps(self) -> list[Step]:
        """The statistics since the last call, which may be an earlier test's."""
        return []

    def events(self) -> list[Event]:
        """All KV cache events since the runtime started."""
        raise TypeError(f"{type(self).__name__} reads no KV cache events")

    @cached_property
    def with_statistics(self) -> "Client":
        """A client that reads statistics, for a runtime where that is too slow to do always."""
        return self

    def shows(self, feature: str) -> bool | None:
        """Whether a feature of scenarios/features.py is on. None leaves it to the probes there."""
        return None
