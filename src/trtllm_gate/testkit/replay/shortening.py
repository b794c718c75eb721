"""The body that is sent in place of a saved one: quick to answer, and with nothing to fetch."""

import base64
import copy
from collections.abc import Iterator
from typing import Any

from trtllm_gate.services.features import ENDPOINTS, LENGTHS, RESPONSES
from trtllm_gate.services.request_file import SavedRequest

Body = dict[str, Any]

WHOLE, STREAMED, GREEDY, AS_SAVED = "whole", "streamed", "greedy", "as-saved"

MOST_TOKENS = 8
MOST_GUIDED_TOKENS = 48  # a guided answer says more once it is complete
MOST_CHARACTERS = 4000  # of all of a request's input together
MOST_CHOICES = 32
MOST_CANDIDATES = 64
"""With more than these to draw from, nearly any text is right."""

_NEED_MORE_THAN_A_SERVER = ("lora_request", "disaggregated_params", "previous_response_id")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_IMAGE_PARTS = ("image_url", "input_image")
_PIXELS = b"P6 64 64 255\n" + bytes(range(64 * 3)) * 64  # a gradient, in the format PPM
_OUR_PICTURE = f"data:image/x-portable-pixmap;base64,{base64.b64encode(_PIXELS).decode()}"


def why_not_replayed(request: SavedRequest) -> str | None:
    if name := next((it for it in _NEED_MORE_THAN_A_SERVER if it in request.features), None):
        return f"{request.place} has {name}, which refers to something that the gate does not have"
    for feature in sorted(request.features):
        field, _, kind = feature.partition("=")
        if field == "content" and kind not in _TEXT_PARTS + _IMAGE_PARTS:
            return f"{request.place} has {kind} content, and the gate fetches and makes none"
    return None


def body_to_send(request: SavedRequest, way: str, model: str) -> Body:
    body = copy.deepcopy(request.body) | {"model": model}
    _lower_counts(body, request)
    _cut_texts(body, ENDPOINTS[request.endpoint])
    for part in _parts(body.get("messages") or body.get("input")):
        _replace_image(part)
    if way in (WHOLE, GREEDY) and body.get("stream"):
        body = {name: body[name] for name in body if name not in ("stream", "stream_options")}
    elif way == STREAMED and not body.get("stream"):
        body["stream"] = True
        if request.endpoint != RESPONSES:
            body["stream_options"] = {"include_usage": True}
    if way == GREEDY:
        of_sampling = ("n", "best_of", "top_p", "top_k", "min_p")
        body = {name: body[name] for name in body if name not in of_sampling} | {"temperature": 0}
    return body


def token_limit(body: Body) -> int:
    return int(next(body[name] for name in LENGTHS if body.get(name) is not None))


def is_predictable(body: Body) -> bool:
    """Whether each token is one of a few, so that the oracle can judge the text."""
    return 0 < top_k_of(body) <= MOST_CANDIDATES


def top_k_of(body: Body) -> int:
    top_k = 1 if body.get("temperature") == 0 else body.get("top_k")
    return top_k if isinstance(top_k, int) else 0


def _lower_counts(body: Body, request: SavedRequest) -> None:
    most = MOST_GUIDED_TOKENS if "response_format" in request.features else MOST_TOKENS
    if all(body.get(name) is None for name in LENGTHS):
        usual = "max_output_tokens" if request.endpoint == RESPONSES else "max_tokens"
        body[next((name for name in LENGTHS if name in body), usual)] = most
    limits = dict.fromkeys((*LENGTHS, "min_tokens"), most)
    for name, limit in (limits | dict.fromkeys(("n", "best_of"), MOST_CHOICES)).items():
        value = body.get(name)
        if isinstance(value, str) and value.strip().isdecimal():
            value = int(value)
        if isinstance(value, int | float) and value > limit:
            body[name] = limit


def _cut_texts(body: Body, field: str) -> None:
    """Each long text loses its middle."""
    given = body[field]
    places: list[tuple[Any, Any]] = [(body, field)]
    if isinstance(given, list):
        places += [(given, at) for at in range(len(given))]
        places += [(message, "content") for message in given if _has(message, "content")]
        places += [(part, "text") for part in _parts(given) if _has(part, "text")]
    texts = [(holder, key) for holder, key in places if isinstance(holder[key], str)]
    if sum(len(holder[key]) for holder, key in texts) > MOST_CHARACTERS:
        half = max(20, MOST_CHARACTERS // len(texts) // 2)
        for holder, key in texts:
            if len(text := holder[key]) > 2 * half:
                holder[key] = text[:half] + text[-half:]
    elif isinstance(given, list) and all(isinstance(token, int) for token in given):
        del given[MOST_CHARACTERS // 4 :]


def _parts(messages: object) -> Iterator[Body]:
    for message in messages if isinstance(messages, list) else ():
        if _has(message, "content") and isinstance(message["content"], list):
            yield from (part for part in message["content"] if isinstance(part, dict))


def _has(value: object, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _replace_image(part: Body) -> None:
    """The server would fetch a URL, or read a path, so it gets a picture of ours."""
    if isinstance(part.get("image_url"), dict):
        part["image_url"]["url"] = _OUR_PICTURE
    elif "image_url" in part:
        part["image_url"] = _OUR_PICTURE
