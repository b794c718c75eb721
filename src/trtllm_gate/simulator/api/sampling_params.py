"""`tensorrt_llm.SamplingParams`."""

import os
from typing import Any

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.api.options import Options
from trtllm_gate.simulator.runtime.job import Job
from trtllm_gate.standins.bindings.request_options import SamplingConfig
from trtllm_gate.standins.sampler import NUMBERS


class SamplingParams(Options):
    best_of: int
    _stop_word_ids: list[list[int]] | None = None  # what a tokenizer makes of `stop`
    _bad_word_ids: list[list[int]] | None = None

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.best_of = self.best_of or self.n
        if self.best_of < self.n:
            raise ValueError(f"best_of ({self.best_of}) cannot be less than n ({self.n})")
        greedy = not self.use_beam_search and self._is_greedy()
        if greedy and self.best_of > 1 and not os.environ.get("TLLM_ALLOW_N_GREEDY_DECODING"):
            raise ValueError("Greedy decoding in the LLM API does not allow multiple returns.")

    def _is_greedy(self) -> bool:
        if not DIALECT.new_sampling_params:
            return self.top_k in (None, 1) and not self.top_p
        unset = self.top_k is None and self.top_p is None and self.temperature is None
        if DIALECT.min_p_alone_samples and self.min_p:
            unset = self.min_p == 1
        return unset or self.top_k == 1 or self.top_p == 0 or self.temperature == 0

    def _get_stop_words(self) -> list[list[int]]:
        return _words("stop", self.stop, self.stop_token_ids, self._stop_word_ids)

    def _get_bad_words(self) -> list[list[int]]:
        return _words("bad", self.bad, self.bad_token_ids, self._bad_word_ids)

    def _get_sampling_config(self) -> SamplingConfig:
        given = {name: getattr(self, name) for name in NUMBERS if name in vars(self)}
        if DIALECT.new_sampling_params and self.top_p is None and not self._is_greedy():
            given["top_p"] = 1.0
        return SamplingConfig(**given)


def _words(
    name: str, text: Any, tokens: list[int] | None, encoded: list[list[int]] | None
) -> list[list[int]]:
    if text is not None and encoded is None:
        raise RuntimeError(f"SamplingParams.{name} is not processed by tokenizer")
    return [[token] for token in tokens or []] + (encoded or [])


def job_for(prompt: list[int], params: SamplingParams, streaming: bool, end_id: int | None) -> Job:
    """`end_id` is the tokenizer's, if there is one."""
    end_id = end_id if params.end_id is None else params.end_id
    if end_id is None:
        raise ValueError("tokenizer is required to reset end_id if it is None")
    given, new = vars(params), DIALECT.new_sampling_params
    logprobs, bias = given.get("logprobs"), params.embedding_bias
    config = params._get_sampling_config()
    return Job(
        prompt=list(prompt),
        max_tokens=params.max_tokens,
        end_id=None if params.ignore_eos else end_id,
        stop_words=[] if new and params.ignore_eos else params._get_stop_words(),
        streaming=streaming,
        n=params.n if params.use_beam_search else params.best_of,
        beam_width=params.best_of if params.use_beam_search else 1,
        bad_words=params._get_bad_words(),
        bias=None if bias is None else bias.numpy(),
        **{name: getattr(config, name) for name in NUMBERS},
        processor=given.get("logits_processor"),
        wants_log_probs=bool(logprobs or given.get("return_log_probs") or (new and logprobs == 0)),
        best_log_probs=(logprobs or 0) if new else 0,
        wants_logits=params.return_generation_logits,
    )
