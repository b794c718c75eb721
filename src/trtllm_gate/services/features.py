"""What a request uses, in words that give none of its text away.

They are its endpoint (`chat`, `completions` or `responses`), the names of its fields, and for a
few fields the kind of value, as in `response_format=json_schema` or `content=image_url`. A field
whose value does nothing is as in `n=off`. A request that is not greedy has `sampling`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

CHAT, COMPLETIONS, RESPONSES = "chat", "completions", "responses"
ENDPOINTS = {CHAT: "messages", COMPLETIONS: "prompt", RESPONSES: "input"}
"""Each endpoint, and the field that holds its input."""
PATHS = {CHAT: "/chat/completions", COMPLETIONS: "/completions", RESPONSES: "/responses"}

LENGTHS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

_NOT_FEATURES = {"model", *ENDPOINTS.values()}
_NO_EFFECT = {
    **dict.fromkeys(("presence_penalty", "frequency_penalty", "min_p", "min_tokens"), 0),
    **dict.fromkeys(("n", "best_of", "repetition_penalty", "top_p"), 1),
}
_NAME = re.compile(r"[a-z][a-z_0-9]{0,39}").fullmatch


def features_of(endpoint: str, body: Mapping[str, Any]) -> frozenset[str]:
    return frozenset((endpoint, *_fields(body), *_defaults(body), *_kinds_of_input(body)))


def is_used(name: str, value: object) -> bool:
    """Many clients send every field, most of them empty or with the value that does nothing."""
    if value is None or value is False or value == [] or value == {}:
        return False
    return name not in _NO_EFFECT or value != _NO_EFFECT[name]


def _fields(body: Mapping[str, Any]) -> Iterator[str]:
    for name, value in body.items():
        if name in _NOT_FEATURES:
            continue
        if not is_used(name, value):
            # A release may still refuse it, so the request is unlike one without the field.
            yield f"{public_name(name)}=off"
            continue
        yield public_name(name)
        if name in ("response_format", "tool_choice"):
            kind = value.get("type") if isinstance(value, dict) else value
            yield f"{name}={public_name(kind)}"


def _defaults(body: Mapping[str, Any]) -> Iterator[str]:
    """What a request does by leaving a field out."""
    if body.get("temperature") != 0:
        yield "sampling"
    if all(body.get(name) is None for name in LENGTHS):
        yield "max_tokens=absent"
    if None in body.values():
        yield "null"


def _kinds_of_input(body: Mapping[str, Any]) -> Iterator[str]:
    prompt, messages = body.get("prompt"), body.get("messages") or body.get("input")
    if isinstance(prompt, list) and prompt:
        yield "prompt=tokens" if isinstance(prompt[0], int) else "prompt=several"
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict):
            if (role := message.get("role", "user")) not in ("user", "assistant", "system"):
                yield f"role={public_name(role)}"
            if isinstance(content := message.get("content"), list):
                parts = (part for part in content if isinstance(part, dict))
                yield from (f"content={public_name(part.get('type'))}" for part in parts)


def public_name(name: object) -> str:
    """Only what looks like a name of the API is ever shown."""
    return name if isinstance(name, str) and _NAME(name) else "other"
