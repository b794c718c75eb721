"""What a test asks of a runtime. Each client turns it into that runtime's own calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Request:
    """One request. By default it is greedy, and its output has exactly `max_tokens` tokens."""

    prompt: Any
    """A list of tokens. The `LLM` class also takes text or audio, and then has an end token."""
    max_tokens: int
    n: int = 1  # samples, or with `beams` the beams that come back
    beams: int = 1
    streaming: bool = False
    end_id: int | None = None  # PyTorch leaves it in the output, and engines do not
    stop_words: Sequence[Sequence[int]] = ()  # the one that ends an output stays in it
    bad_words: Sequence[Sequence[int]] = ()
    bias: Any = None  # a float32 tensor with one number for each token, added to the logits
    log_probs: bool = False
    logits: bool = False
    table: Any = None  # a prompt table, for engines: an array of [rows, hidden size]
    features: Any = None  # a clip, for Whisper's engines: an array of [frames, mels]
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `SamplingConfig` or `SamplingParams`, such as `top_k`."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of the Executor's `Request`, `LLM.generate_async` or `ModelRunner.generate`."""
    watch: Callable[[Any], Any] | None = None
    """For the `LLM` class: called with upstream's result at each response. See `Reply.seen`."""
