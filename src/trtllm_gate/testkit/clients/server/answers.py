"""What the server said, in one form for every endpoint, streamed or not, and its checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trtllm_gate.records.signatures import CheckFailed


@dataclass
class ToolCall:
    ids: list[str] = field(default_factory=list)  # a stream may give it more than once
    name: str = ""
    arguments: str = ""


@dataclass
class Choice:
    index: int
    text: str = ""
    pieces: list[str] = field(default_factory=list)  # of the text, one for each chunk that had any
    reasoning: str = ""
    calls: dict[int, ToolCall] = field(default_factory=dict)  # by index
    tokens: list[int] = field(default_factory=list)  # only under `detokenize: false`
    chunks: list[int] = field(default_factory=list)  # how many of them each chunk brought
    log_probs: list[float] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    finishes: list[str | None] = field(default_factory=list)  # one for each of its chunks

    def add(self, part: Mapping[str, Any]) -> None:
        message = part.get("message") or part.get("delta") or {}
        if text := part.get("text") or message.get("content"):
            self.text += text
            self.pieces.append(text)
        self.reasoning += message.get("reasoning_content") or message.get("reasoning") or ""
        for place, piece in enumerate(message.get("tool_calls") or []):
            call = self.calls.setdefault(piece.get("index", place), ToolCall())
            function = piece.get("function") or {}
            call.ids += filter(None, [piece.get("id")])
            call.name += function.get("name") or ""
            call.arguments += function.get("arguments") or ""
        self.tokens += (tokens := part.get("token_ids") or [])
        self.chunks.append(len(tokens))
        scores = part.get("logprobs") or {}
        self.log_probs += scores.get("token_logprobs") or []
        self.log_probs += [entry["logprob"] for entry in scores.get("content") or []]
        if message.get("role"):
            self.roles.append(message["role"])
        self.finishes.append(part.get("finish_reason"))


@dataclass
class Answer:
    choices: dict[int, Choice] = field(default_factory=dict)
    usage: Mapping[str, Any] | None = None  # the last that came, which is what clients keep
    status: int = 200
    error: str | None = None
    response: Mapping[str, Any] | None = None  # the final object of /v1/responses

    @property
    def is_refusal(self) -> bool:
        return 400 <= self.status < 500

    def add(self, chunk: Mapping[str, Any]) -> None:
        """An answer that is not streamed is one chunk."""
        for part in chunk.get("choices") or []:
            self.choices.setdefault(part["index"], Choice(part["index"])).add(part)
        self.usage = chunk.get("usage") or self.usage

    def add_event(self, event: Mapping[str, Any]) -> None:
        """For /v1/responses. An answer that is not streamed is one event, with no type."""
        choice, kind = self.choices.setdefault(0, Choice(0)), event.get("type")
        if kind == "response.output_text.delta":
            choice.text += event["delta"]
        elif kind == "response.reasoning_text.delta":
            choice.reasoning += event["delta"]
        elif kind is None:
            self.response, self.choices[0] = event, choice_in(event)
        elif kind in ("response.completed", "response.incomplete"):
            self.response = event["response"]


def choice_in(response: Mapping[str, Any]) -> Choice:
    """What a final object of /v1/responses says. Its status is the finish reason."""
    choice = Choice(0, finishes=[response.get("status")])
    for item in response["output"]:
        text = "".join(part["text"] for part in item.get("content") or [])
        if item["type"] == "message":
            choice.text += text
        elif item["type"] == "reasoning":
            choice.reasoning += text
        elif item["type"] == "function_call":
            call = ToolCall([item["call_id"]], item["name"], item["arguments"])
            choice.calls[len(choice.calls)] = call
    return choice


def assert_choices(answer: Answer, count: int = 1) -> list[Choice]:
    """The request succeeded with choices 0 to count - 1. Gives them in that order."""
    if answer.error is not None:
        raise CheckFailed("response-error", f"status {answer.status}: {answer.error}")
    if (indices := sorted(answer.choices)) != list(range(count)):
        raise CheckFailed("output-count", f"asked for {count} choices, and got {indices}")
    return [answer.choices[index] for index in indices]


def assert_finishes_once(choice: Choice, reason: str) -> None:
    """Only the choice's last chunk has a finish reason, and it is this one."""
    *earlier, last = choice.finishes
    message = f"only the last chunk of choice {choice.index} should have a finish reason"
    message += f", {reason!r}; got {choice.finishes}"
    if last != reason or not set(earlier) <= {None, reason}:
        raise CheckFailed("finish-reason", message)
    if any(earlier):
        raise CheckFailed("repeated-finish", message)


def assert_ends_at_its_stop(choice: Choice) -> None:
    """The choice ends with the reason `stop`, and no chunk follows."""
    if "stop" in choice.finishes[:-1]:
        message = f"choice {choice.index} went on after its stop: {choice.pieces}"
        raise CheckFailed("goes-on-after-stop", message)
    assert_finishes_once(choice, "stop")


def counts_in(answer: Answer) -> tuple[int | None, ...]:
    """The prompt's, the completion's and all tokens, by the answer's usage."""
    names = ("prompt_tokens", "completion_tokens", "total_tokens")
    return tuple((answer.usage or {}).get(name) for name in names)


def has_usage(answer: Answer, prompt_tokens: int, completion_tokens: int) -> bool:
    right = prompt_tokens, completion_tokens, prompt_tokens + completion_tokens
    return counts_in(answer) == right


def assert_usage(answer: Answer, prompt_tokens: int, *completion_tokens: int) -> None:
    """Any one of `completion_tokens` is right."""
    if not any(has_usage(answer, prompt_tokens, count) for count in completion_tokens):
        right = f"{prompt_tokens} and {' or '.join(map(str, completion_tokens))}, with their sum"
        message = f"the usage counts {counts_in(answer)} tokens, and should count {right}"
        raise CheckFailed("wrong-usage" if answer.usage else "missing-usage", message)


def assert_client_error(answer: Answer) -> None:
    """The server refused the request as the client's mistake."""
    if answer.error and not answer.is_refusal:
        message = f"a bad request got status {answer.status}: {answer.error}"
        raise CheckFailed("internal-error", message)
    if not answer.error:
        texts = [choice.text for choice in answer.choices.values()]
        raise CheckFailed("not-refused", f"a bad request was answered with {texts}")
