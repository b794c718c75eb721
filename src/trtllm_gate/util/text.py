"""Turning the bytes of a user's file into text."""

import json


def decoded(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 of Windows tools, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)
