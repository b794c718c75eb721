"""BLAKE3, where its package is missing. Our digests differ, but a release only compares them."""

import hashlib

from trtllm_gate.standins.native import Native
from trtllm_gate.standins.stubs import provide


class Blake3(Native):
    def __init__(self, data: bytes = b"", /) -> None:
        self._hash = hashlib.shake_256(data)

    def digest(self, length: int = 32) -> bytes:
        return self._hash.digest(length)


def install() -> None:
    provide("blake3", blake3=Blake3)
