"""One private request and all that came back. It passes by the call log, which would keep it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import requests

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.services.features import PATHS, RESPONSES
from trtllm_gate.testkit.clients.base import PATIENCE
from trtllm_gate.testkit.replay.shortening import Body

_REASONING = ("reasoning_content", "reasoning")  # later releases give the same text under both


@dataclass(repr=False)
class Said:
    """One choice of an answer, put together from its chunks."""

    reasoning: str = ""
    content: str = ""
    called: list[str] = field(default_factory=list)  # the names of functions
    arguments: str = ""
    log_probs: list[float] = field(default_factory=list)
    finishes: list[str | None] = field(default_factory=list)  # one for each chunk
    pieces: list[str] = field(default_factory=list)  # the text of each chunk that has any

    @property
    def text(self) -> str:
        return self.reasoning + self.content

    @property
    def finish(self) -> str | None:
        return next(filter(None, reversed(self.finishes)), None)

    def add(self, part: Body) -> None:
        message = part.get("message") or part.get("delta") or {}
        reasoning = next(filter(None, map(message.get, _REASONING)), "")
        content = part.get("text") or message.get("content") or ""
        self.reasoning += reasoning
        self.content += content
        self.pieces += filter(None, [reasoning + content])
        for call in message.get("tool_calls") or []:
            function = call.get("function") or {}
            self.called += filter(None, [function.get("name")])
            self.arguments += function.get("arguments") or ""
        scores = part.get("logprobs") or {}
        self.log_probs += scores.get("token_logprobs") or []
        self.log_probs += [entry["logprob"] for entry in scores.get("content") or []]
        self.finishes.append(part.get("finish_reason"))


@dataclass(repr=False)
class Exchange:
    endpoint: str
    body: Body
    status: int
    error: str = ""
    documents: list[Body] = field(default_factory=list)
    """The answer, or each chunk of a stream."""
    is_closed: bool = False
    """Whether a stream ended with `[DONE]`."""

    @property
    def is_stream(self) -> bool:
        return bool(self.body.get("stream"))

    @cached_property
    def choices(self) -> dict[int, Said]:
        choices: dict[int, Said] = {}
        for document in self.documents:
            for part in document.get("choices") or []:
                choices.setdefault(part["index"], Said()).add(part)
        return dict(sorted(choices.items()))

    @property
    def usage(self) -> Body | None:
        """The last that came, which is what clients keep."""
        return next((it["usage"] for it in reversed(self.documents) if it.get("usage")), None)

    @property
    def response(self) -> Body | None:
        """Of /v1/responses: the answer, or what a stream's last event holds."""
        if self.endpoint != RESPONSES or not self.documents:
            return None
        return self.documents[-1].get("response") if self.is_stream else self.documents[-1]


def send(url: str, endpoint: str, body: Body) -> Exchange:
    """`url` is the server's own, on loopback. No proxy and no redirection takes it elsewhere."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            response = session.post(
                f"{url}/v1{PATHS[endpoint]}",
                data=json.dumps(body),
                headers={"Content-Type": "application/json", "Connection": "close"},
                timeout=PATIENCE,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            if "timed out" in str(error):
                raise CheckFailed("no-response", f"silence for {PATIENCE:g} s") from None
            raise CheckFailed("cut-connection", "the connection broke") from None
    exchange, text = Exchange(endpoint, body, response.status_code), response.content.decode()
    if response.status_code != 200:
        exchange.error = text
    elif exchange.is_stream:
        events = list(_events(text))
        exchange.is_closed = events[-1:] == ["[DONE]"]
        exchange.documents = [json.loads(event) for event in events if event != "[DONE]"]
    else:
        exchange.documents = [json.loads(text)]
    return exchange


def _events(stream: str) -> Iterator[str]:
    lines = (line for line in stream.split("\n") if line.startswith("data:"))
    return (line.removeprefix("data:").strip() for line in lines)


def fields_in(value: Any, path: str = "") -> Iterator[str]:
    """The path of each field that has a value, such as `choices.message.role`."""
    if isinstance(value, list):
        for item in value:
            yield from fields_in(item, path)
    elif isinstance(value, dict):
        for name, item in value.items():
            # These are keyed by a token's text, or repeat what the request said.
            if name in ("top_logprobs", "metadata", "tools", "text", "prompt") and item:
                yield f"{path}.{name}".lstrip(".")
            else:
                yield from fields_in(item, f"{path}.{name}")
    elif value is not None:
        yield path.lstrip(".")
