"""What a test may do under a team's own options. `args` is the release's reading of them."""

import math
from dataclasses import dataclass
from typing import Any

from trtllm_gate.testkit.checks.tokens import TOLERANCES

FP8_CACHE_TOLERANCE = 3.0  # benchmarks/fp8_cache.py measures it
MOST_TOKENS = 1024


@dataclass(frozen=True)
class Room:
    """The sizes that a test may use."""

    sequence: int
    prompt: int
    block: int


def room_of(args: Any) -> Room:
    cache = args.kv_cache_config
    block = getattr(cache, "tokens_per_block", None) or 32
    # Drafts and the overlap scheduler take some of the pool beyond a sequence's own tokens.
    sequence = min(MOST_TOKENS, args.max_seq_len, cache.max_tokens - 2 * block)
    step = sequence if args.enable_chunked_prefill else args.max_num_tokens
    return Room(sequence, min(sequence - 1, step or sequence), block)


def tolerance_of(args: Any, usual: float, *, is_trained: bool) -> float:
    """Infinite where the tokens cannot be judged. Their number, range and ends still are."""
    cache = args.kv_cache_config
    is_another_model = (
        getattr(args.quant_config, "quant_algo", None)
        or getattr(args, "sparse_attention_config", None)
        or "dummy" in str(getattr(args.load_format, "name", args.load_format)).lower()
        or any(window < args.max_seq_len for window in cache.max_attention_window or [])
    )
    by_cache = {"auto": 0, "fp8": FP8_CACHE_TOLERANCE}
    by_dtype = {"auto": 0, "float16": 0, "float32": 0, "bfloat16": TOLERANCES["bfloat16"]}
    rounding = by_cache.get(cache.dtype, math.inf) + by_dtype.get(args.dtype, math.inf)
    if is_another_model or (rounding and is_trained):  # the bounds were measured on a tiny model
        return math.inf
    return max(rounding, usual)
