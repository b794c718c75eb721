"""Sizes and sampling settings that many tests share."""

import pytest

from trtllm_gate.testkit.setups import using

BLOCK = 32  # tokens in a block of the KV cache
MAX_TOKENS = 16
TOP_K = {"top_k": 4}
HOT = {"top_p": 0.9, "temperature": 999.0}  # upstream's own choice for "the samples differ"

each_way = pytest.mark.parametrize(
    "stream", [False, using("stream", value=True)], ids=["whole", "streamed"]
)
