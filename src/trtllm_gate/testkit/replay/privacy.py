"""Keeping a request's text out of what a server prints, which often quotes it.

A quotation may be cut, escaped or spelt as token ids, so looking for it would not be safe. Only
what is known to be the release's own is kept: phrases that are in its source, places in its files,
and the error texts of our catalogue.
"""

import importlib.util
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

from trtllm_gate.records.signatures import CATALOGUE, CheckFailed
from trtllm_gate.services.features import public_name

T = TypeVar("T")
Phrase = tuple[str, str, str]

_WORD = re.compile(r"[^\W\d]\w*")
_FRAME = re.compile(r'\s*File "([^"]+\.py)", line \d+, in [\w<>]+$')
_ERROR_CLASS = re.compile(r"(?:\w+\.)*[A-Z]\w*(?:Error|Exception)(?=:|$)")
_PLAIN_GAP = re.compile(r"[ `'\".,:;()=<>/-]{1,4}")
_SPEAKING_FOLDERS = ("", "serve", "llmapi", "executor", "inputs", "_torch/pyexecutor")
_LONGEST_LINE = 20_000


class Censor:
    """Gives the part of a text that cannot have come from the private `bodies`."""

    def __init__(self, bodies: Iterable[object]) -> None:
        self._private = "\n".join(text for body in bodies for text in strings_in(body))

    def message(self, text: str) -> str:
        """The runs of three words or more that are the release's own. Numbers are left out."""
        words = list(_WORD.finditer(text[:_LONGEST_LINE]))
        public = {
            at + offset
            for at, phrase in enumerate(_phrases([word[0] for word in words]))
            if phrase in _phrases_of_the_release() and phrase not in self._private_phrases
            for offset in range(len(phrase))
        }
        kept = ""
        for at in sorted(public):
            between = text[words[at - 1].end() : words[at].start()] if at - 1 in public else ""
            if kept:
                kept += between if _PLAIN_GAP.fullmatch(between) else " ... "
            kept += words[at][0]
        return kept

    def fields_named(self, error: str, body: Mapping[str, object]) -> list[str]:
        """The request's fields that a validation error of pydantic's complains about."""
        named = re.findall(r"'loc': [(\[]'body', '(\w+)'", error)
        return sorted({public_name(name) for name in named if name in body})

    def log_line(self, line: str) -> str:
        """Empty if nothing of it can be shown."""
        line = line[:_LONGEST_LINE].rstrip()
        if (frame := _FRAME.match(line)) and self._is_public(frame[1]):
            return line
        patterns = (pattern for signature in CATALOGUE for pattern in signature.patterns)
        matches = [_ERROR_CLASS.match(line), *(re.search(it, line) for it in patterns)]
        found = [match[0] for match in matches if match and self._is_public(match[0])]
        message = self.message(line)
        return ": ".join([*(it for it in found if it not in message), *filter(None, [message])])

    def _is_public(self, text: str) -> bool:
        return text not in self._private

    @cached_property
    def _private_phrases(self) -> set[Phrase]:
        return set(_phrases(_WORD.findall(self._private)))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


def privately(place: str, function: Callable[..., T], *arguments: object) -> T:
    """Call it. A failure names the request, and loses its frames, whose values pytest would print.

    Any other error may quote its input, so only its class is kept.
    """
    __tracebackhide__ = True
    try:
        return function(*arguments)
    except CheckFailed as failure:
        signature, message = failure.signature, str(failure)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        signature = "unreadable-answer"
        message = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    raise CheckFailed(signature, f"{place}: {message}") from None


def _phrases(words: list[str]) -> Iterator[Phrase]:
    return zip(words, words[1:], words[2:], strict=False)


@cache
def _phrases_of_the_release() -> frozenset[Phrase]:
    package = sys.modules.get("tensorrt_llm")
    spec = None if package else importlib.util.find_spec("tensorrt_llm")
    roots = getattr(package, "__path__", None) or (spec and spec.submodule_search_locations) or []
    folders = [Path(root, folder) for root in roots for folder in _SPEAKING_FOLDERS]
    files = (file for folder in folders for file in folder.glob("*.py"))
    source = "\n".join(file.read_text(errors="replace") for file in files)
    # Python joins strings that stand side by side, and the `f` of the second is no word.
    return frozenset(_phrases(_WORD.findall(re.sub(r"\bf(?=[\"'])", "", source))))
