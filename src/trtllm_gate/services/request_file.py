"""Reading a file of requests. They are private, so an error names a line and never quotes it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import urlsplit

from trtllm_gate.services.features import ENDPOINTS, PATHS, features_of
from trtllm_gate.util.errors import InputError

MOST_CHARACTERS = 256 << 20
"""Of one line, or of a file that is not JSON lines. A file of JSON lines can have any size."""

_BETWEEN_REQUESTS = re.compile(r"[\s,\[\]\ufeff]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class SavedRequest:
    line: int
    """Where it begins in its file, from 1."""
    position: int
    """Among the requests that begin on that line, from 1."""
    endpoint: str
    features: frozenset[str]
    size: int
    body: dict[str, Any] = field(repr=False, compare=False)

    @property
    def place(self) -> str:
        return f"line {self.line}" + (f", request {self.position}" if self.position > 1 else "")


def read_requests(path: Path) -> Iterator[SavedRequest]:
    """OpenAI's request bodies or lines of its batch format: one a line, or in an array."""
    last_line = position = 0
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for line, size, value in _values(file):
                position, last_line = (position + 1 if line == last_line else 1), line
                endpoint, body = _request_in(value, line)
                features = features_of(endpoint, body)
                yield SavedRequest(line, position, endpoint, features, size, body)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if not last_line:
        raise InputError(f"{path} holds no request")


def _values(file: TextIO) -> Iterator[tuple[int, int, object]]:
    """Each value's line, its size and the value. A file is read whole only if they span lines."""
    lines = enumerate(iter(lambda: file.readline(MOST_CHARACTERS + 1), ""), start=1)
    first = next(((number, text) for number, text in lines if text.strip()), (1, ""))
    if first[1].rstrip().endswith("}") and not first[1].lstrip().startswith("["):
        for number, text in chain([first], lines):
            yield from _values_in(text.rstrip(), number)
    else:
        yield from _values_in(first[1] + file.read(MOST_CHARACTERS), first[0])


def _values_in(text: str, first_line: int) -> Iterator[tuple[int, int, object]]:
    if len(text) > MOST_CHARACTERS:
        limit = f"{MOST_CHARACTERS >> 20} MiB"
        raise InputError(f"line {first_line}: more than {limit} at once; save one request a line")
    _check_encoding(text, first_line)
    line, start, end = first_line, 0, 0
    while (at := _after_separators(text, end)) < len(text):
        line, start = line + text.count("\n", start, at), at
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise InputError(f"{place}: not JSON: {error.msg.removesuffix(' at')}") from None
        except (ValueError, RecursionError):
            raise InputError(f"line {line}: too deeply nested, or too long a number") from None
        yield line, end - at, value
    if text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
        raise InputError(f"line {line}: the array is never closed, so the file may be cut short")


def _after_separators(text: str, at: int) -> int:
    match = _BETWEEN_REQUESTS.match(text, at)
    return match.end() if match else at


def _check_encoding(text: str, first_line: int) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        line = first_line + text.count("\n", 0, error.start)
        raise InputError(f"line {line}: this is not UTF-8; save the file as UTF-8") from None


def _request_in(value: object, line: int) -> tuple[str, dict[str, Any]]:
    """The endpoint and the body."""
    body, url = value, None
    if isinstance(value, dict) and "body" in value:
        body, url = value["body"], value.get("url")
    if not isinstance(body, dict):
        raise InputError(f"line {line}: a request must be a JSON object")
    endpoint = next((name for name, given in ENDPOINTS.items() if given in body), None)
    if url is not None:
        endpoint = _endpoint_at(str(url), line)
    if endpoint is None or ENDPOINTS[endpoint] not in body:
        wanted = ENDPOINTS[endpoint] if endpoint else " or ".join(ENDPOINTS.values())
        raise InputError(f"line {line}: the request has no {wanted}")
    # OpenAI's client merges these into the body, and logs of its arguments keep them apart.
    if isinstance(extra := body.pop("extra_body", None), dict):
        body |= extra
    return endpoint, body


def _endpoint_at(url: str, line: int) -> str:
    """Only the end of its path is read. Nothing is ever sent there."""
    try:
        path = "/" + urlsplit(url).path.strip("/")
    except ValueError:
        path = ""
    if found := next((name for name, end in PATHS.items() if path.endswith(end)), None):
        return found
    known = ", ".join(f"/v1{end}" for end in PATHS.values())
    raise InputError(f"line {line}: its url is none of {known}")
