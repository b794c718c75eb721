"""The languages of guided decoding, as regular expressions, so that no backend judges itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import regex

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.models.tokenizer import END_ID, PIECES, SPECIAL


@dataclass(frozen=True)
class Guide:
    kind: str  # the keyword of `GuidedDecodingParams`: "json", "regex" or "grammar"
    source: Any  # its value
    pattern: str  # the same language. Characters outside ASCII may stand only as literals

    @cached_property
    def _compiled(self) -> Any:
        return regex.compile(self.pattern.encode())

    def allowed(self, tokens: Sequence[int]) -> list[int]:
        """The tokens that may come next."""
        so_far = b"".join(PIECES[token] for token in tokens)
        ordinary = range(len(SPECIAL), len(PIECES))
        fitting = [t for t in ordinary if self._fits(so_far + PIECES[t], partial=True)]
        return [END_ID, *fitting] if self._fits(so_far, partial=False) else fitting

    def is_optional(self, token: int) -> bool:
        """Whether a backend may forbid this token though it fits.

        Each backend decides for itself how much white space JSON may have.
        """
        return self.kind == "json" and any(byte in b" \t\r\n" for byte in PIECES[token])

    def assert_fits(self, text: str, *, finished: bool) -> None:
        if not self._fits(text.encode(), partial=not finished):
            raise CheckFailed("off-guide", f"{text!r} does not fit the {self.kind} {self.source}")

    def _fits(self, data: bytes, *, partial: bool) -> bool:
        return self._compiled.fullmatch(data, partial=partial) is not None


_COLOURS = ["red", "green", "blue"]
_JSON_PARTS = (r"\{", '"colour"', ":", '"(red|green|blue)"', ",", '"ok"', ":", "(true|false)", "}")
SCHEMA = Guide(
    "json",
    {
        "type": "object",
        "properties": {"colour": {"type": "string", "enum": _COLOURS}, "ok": {"type": "boolean"}},
        "required": ["colour", "ok"],
        "additionalProperties": False,
    },
    r"[ \t\r\n]*".join(_JSON_PARTS),
)
_CODE = "[a-z]{4,8}-[0-9]{3}(, [a-z]{3})?"
REGEX = Guide("regex", _CODE, _CODE)
GRAMMAR = Guide(
    "grammar",
    'root ::= item " and " item "."\n'
    'item ::= ("sun" | "moon" | "rain" | "日本" | "café") " " [0-9] [a-f]?',
    r"(sun|moon|rain|日本|café) [0-9][a-f]? and (sun|moon|rain|日本|café) [0-9][a-f]?\.",
)
GUIDES = {"schema": SCHEMA, "regex": REGEX, "grammar": GRAMMAR}
