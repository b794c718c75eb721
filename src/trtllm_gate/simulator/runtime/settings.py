"""How one runtime is set up."""

from dataclasses import dataclass

from trtllm_gate.standins.kv.cache import CacheSettings


@dataclass(frozen=True)
class Settings:
    cache: CacheSettings
    max_batch_size: int
    max_num_tokens: int
    max_beam_width: int = 1
    may_pause: bool = False
    chunked: bool = False
    medusa_choices: list[list[int]] | None = None
    ngram: tuple[int, int] | None = None  # the lengths of a draft and of a match
    gathers_logits: bool = False
    normalizes_log_probs: bool = False
    pytorch: bool = False  # that backend keeps the end token, and an error kills its loop
    cpp_sampler: bool = True
