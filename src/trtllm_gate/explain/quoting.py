"""Making a log's text safe to print."""

import re

from trtllm_gate.util.redact import redact
from trtllm_gate.util.secret_forms import SECTION

_LEAD, _LONGEST_TEXT = 200, 400
# A logger's prefix must not stand before the first line of such a block, or it would not be seen.
_BLOCK_OF_SECRETS = re.compile(rf"\b(?=(?:{SECTION}): *\n)")


def quoted(text: str, around: str = "") -> str:
    """As much of `text` as is worth showing, without secrets. `around` has no white space."""
    text = " ".join(redact(_BLOCK_OF_SECRETS.sub("\n", text)).split())
    if len(text) <= _LONGEST_TEXT:
        return text
    place = re.search(" ?".join(map(re.escape, around)), text)
    start = max(0, place.start() - _LEAD) if place else 0
    end = start + _LONGEST_TEXT
    return f"{'...' if start else ''}{text[start:end]}{'...' if end < len(text) else ''}"
