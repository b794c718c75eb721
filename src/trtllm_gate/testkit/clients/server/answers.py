"""What the server said, in one form for completions and chat, streamed or not, and its checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trtllm_gate.records.signatures import CheckFailed


@dataclass
class Choice:
    index: int
    text: str = ""
    tokens: list[int] = field(default_factory=list)  # only under `detokenize: false`
    log_probs: list[float] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    finishes: list[str | None] = field(default_factory=list)  # one for each of its chunks

    def add(self, part: Mapping[str, Any]) -> None:
        message = part.get("message") or part.get("delta") or {}
        self.text += part.get("text") or message.get("content") or ""
        self.tokens += part.get("token_ids") or []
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

    def add(self, chunk: Mapping[str, Any]) -> None:
        """An answer that is not streamed is one chunk."""
        for part in chunk.get("choices") or []:
            self.choices.setdefault(part["index"], Choice(part["index"])).add(part)
        self.usage = chunk.get("usage") or self.usage


def assert_choices(answer: Answer, count: int = 1) -> list[Choice]:
    """The request succeeded with choices 0 to count - 1. Gives them in that order."""
    if answer.error is not None:
        raise CheckFailed("response-error", f"status {answer.status}: {answer.error}")
    if (indices := sorted(answer.choices)) != list(range(count)):
        raise CheckFailed("output-count", f"asked for {count} choices, and got {indices}")
    return [answer.choices[index] for index in indices]


def assert_finishes_once(choice: Choice, reason: str) -> None:
    *earlier, last = choice.finishes
    if any(earlier) or last != reason:
        message = f"only the last chunk of choice {choice.index} should have a finish reason"
        raise CheckFailed("finish-reason", f"{message}, {reason!r}; got {choice.finishes}")


def assert_usage(answer: Answer, prompt_tokens: int, *completion_tokens: int) -> None:
    """Any one of `completion_tokens` is right."""
    names = ("prompt_tokens", "completion_tokens", "total_tokens")
    counts = tuple((answer.usage or {}).get(name) for name in names)
    right = [(prompt_tokens, count, prompt_tokens + count) for count in completion_tokens]
    if counts not in right:
        expected = " or ".join(map(str, right))
        raise CheckFailed("wrong-usage", f"{', '.join(names)} are {counts}, not {expected}")


def assert_client_error(answer: Answer) -> None:
    if not 400 <= answer.status < 500:
        got = answer.error or [choice.text for choice in answer.choices.values()]
        raise CheckFailed("not-refused", f"a bad request got status {answer.status}: {got}")
