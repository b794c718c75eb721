"""A short name for any contents."""

import hashlib


def short_digest(contents: str | bytes) -> str:
    data = contents.encode() if isinstance(contents, str) else contents
    return hashlib.sha256(data).hexdigest()[:16]
