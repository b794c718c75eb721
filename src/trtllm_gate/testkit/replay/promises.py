"""What an answer owes to OpenAI's schema and to its request's own fields.

Messages give counts and the names of fields, and never text.
"""

import json
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import pydantic

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.services.features import CHAT, RESPONSES
from trtllm_gate.testkit.replay.exchange import Exchange
from trtllm_gate.testkit.replay.formats import why_not_json
from trtllm_gate.testkit.replay.shortening import token_limit

OFF_SCHEMA = "off-schema"
_FINISHES = ("stop", "length", "tool_calls")


def assert_openai_schema(exchange: Exchange) -> None:
    """By the types of OpenAI's own client."""
    from openai import types
    from openai.types import chat, responses

    documents: list[Any] = exchange.documents
    kind: type[pydantic.BaseModel] = types.Completion
    if exchange.endpoint == RESPONSES:
        kind, documents = responses.Response, [exchange.response]
    elif exchange.endpoint == CHAT:
        kind = chat.ChatCompletionChunk if exchange.is_stream else chat.ChatCompletion
    wrong = set()
    for document in documents:
        try:
            kind.model_validate_json(json.dumps(document), strict=True)
        except pydantic.ValidationError as error:
            wrong |= {_path_of(each["loc"]) for each in error.errors()}
    if exchange.is_stream and kind is types.Completion:
        wrong.discard("choices.finish_reason")  # the type is that of a whole answer
    if wrong:
        # With the fields in the signature, one fault that both sides have hides no other.
        signature = f"{OFF_SCHEMA}:{'+'.join(sorted(wrong))}"
        message = f"the answer is no {kind.__name__}, because of {', '.join(sorted(wrong))}"
        raise CheckFailed(signature, message)


def _path_of(location: tuple[int | str, ...]) -> str:
    """What lies below `top_logprobs` may be a token's text."""
    path = ".".join(part for part in location if isinstance(part, str))
    return "".join(path.partition("top_logprobs")[:2]) or "form"


def assert_choices(exchange: Exchange) -> None:
    wanted = _choices_asked_for(exchange)
    if (indices := list(exchange.choices)) != list(range(wanted)):
        raise CheckFailed("output-count", f"asked for {wanted} choice(s), and got {indices}")


def assert_finishes(exchange: Exchange) -> None:
    for index, said in exchange.choices.items():
        *earlier, last = said.finishes
        reasons = [*filter(None, earlier), last]
        if "stop" in earlier and len(exchange.choices) == 1:
            raise CheckFailed("goes-on-after-stop", f"choice {index} went on after its stop")
        if reasons[1:] or last not in _FINISHES:
            message = f"only the last chunk of choice {index} should have a finish reason"
            is_repeated = last in _FINISHES and set(reasons) == {last}
            signature = "repeated-finish" if is_repeated else "finish-reason"
            raise CheckFailed(signature, f"{message}; got {reasons}")
    if exchange.is_stream and not exchange.is_closed:
        raise CheckFailed("cut-connection", "the stream does not end with [DONE]")


def assert_each_piece_comes_once(exchange: Exchange) -> None:
    """A model may repeat itself, but a stream cannot have more pieces of text than tokens."""
    limit = token_limit(exchange.body) + bool(exchange.body.get("echo"))
    for index, said in exchange.choices.items():
        if len(said.pieces) > limit and any(a == b for a, b in pairwise(said.pieces)):
            message = f"choice {index} got pieces again: {len(said.pieces)} for {limit} tokens"
            raise CheckFailed("repeated-text", message)


def assert_usage(exchange: Exchange) -> None:
    wanted = not exchange.is_stream or (exchange.body.get("stream_options") or {}).get(
        "include_usage"
    )
    if (usage := exchange.usage) is None:
        if wanted:
            raise CheckFailed("wrong-usage", "the answer has no usage")
        return
    limit = token_limit(exchange.body)
    least = sum(limit for said in exchange.choices.values() if said.finish == "length")
    most = limit * max(len(exchange.choices), exchange.body.get("best_of") or 0)
    read, written = usage["prompt_tokens"], usage["completion_tokens"]
    if not least <= written <= most:
        raise CheckFailed("wrong-usage", f"completion_tokens is {written}, not {least} to {most}")
    if usage["total_tokens"] != read + written:
        raise CheckFailed("wrong-usage", f"total_tokens is not {read} + {written}")


def assert_stops(exchange: Exchange) -> None:
    body = exchange.body
    if body.get("include_stop_str_in_output") or body.get("echo"):
        return
    stops = [body["stop"]] if isinstance(body.get("stop"), str) else body.get("stop") or []
    for index, said in exchange.choices.items():
        if any(stop and stop in said.content for stop in stops):
            raise CheckFailed("stop-text", f"choice {index} holds one of the stop strings")


def assert_response_format(exchange: Exchange) -> None:
    """Whatever a reasoning parser takes for reasoning is free, unless there is nothing else."""
    wish = exchange.body.get("response_format") or {}
    if wish.get("type") not in ("json_object", "json", "json_schema"):
        return
    wrapped = wish.get("json_schema") or {}
    schema = wish.get("schema") or wrapped.get("schema", wrapped) or {"type": "object"}
    for index, said in exchange.choices.items():
        finished = said.finish == "stop"
        text = said.content or (said.reasoning if finished else "")
        if not said.called and (reason := why_not_json(text, schema, finished=finished)):
            raise CheckFailed("off-guide", f"choice {index} ignores response_format: {reason}")


def assert_tool_choice(exchange: Exchange) -> None:
    wish = exchange.body.get("tool_choice")
    for index, said in exchange.choices.items():
        if isinstance(wish, dict) and set(said.called) != {wish["function"]["name"]}:
            raise CheckFailed("tool-call", f"choice {index} does not call the chosen function")
        if wish == "required" and not said.called and said.finish != "length":
            raise CheckFailed("tool-call", f"choice {index} calls no function, as it must")
        if wish == "none" and said.called:
            raise CheckFailed("tool-call", f"choice {index} calls a function, as it must not")


def assert_log_probs(exchange: Exchange) -> None:
    wish = exchange.body.get("logprobs")
    if wish is None or wish is False or exchange.body.get("echo"):
        return
    limit = token_limit(exchange.body)
    for index, said in exchange.choices.items():
        count = len(said.log_probs)
        if count > limit or (count < limit and said.finish == "length"):
            message = f"choice {index} has {count} log probabilities for {limit} tokens"
            raise CheckFailed("too-few-log-probs" if count else "missing-log-probs", message)
        if not all(-math.inf < value <= 1e-3 for value in said.log_probs):
            raise CheckFailed("wrong-log-probs", f"choice {index} has impossible log probabilities")


def assert_response_ends(exchange: Exchange) -> None:
    response = exchange.response or {}
    if (status := response.get("status")) not in ("completed", "incomplete"):
        raise CheckFailed("finish-reason", f"the response's status is {status!r}")
    written, limit = (response.get("usage") or {}).get("output_tokens"), token_limit(exchange.body)
    if written and written > limit:
        raise CheckFailed("wrong-usage", f"output_tokens is {written}, with {limit} allowed")


def _choices_asked_for(exchange: Exchange) -> int:
    prompt = exchange.body.get("prompt")
    several = isinstance(prompt, list) and not isinstance(prompt[0], int)
    return int(exchange.body.get("n") or 1) * (len(prompt) if prompt and several else 1)


OF_THE_TEXT = (assert_stops, assert_response_format, assert_log_probs)


def promises_of(endpoint: str) -> list[Callable[[Exchange], None]]:
    if endpoint == RESPONSES:
        return [assert_openai_schema, assert_response_ends]
    return [
        assert_openai_schema,
        assert_choices,
        assert_each_piece_comes_once,
        assert_finishes,
        assert_usage,
        assert_stops,
        assert_response_format,
        assert_tool_choice,
        assert_log_probs,
    ]
