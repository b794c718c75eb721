"""`tensorrt_llm.SamplingParams`."""

import os
from typing import Any

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.api.options import Options, SamplingConfig
from trtllm_gate.simulator.runtime.job import Job


class SamplingParams(Options):
    best_of: int
    _stop_word_ids: list[list[int]] | None = None  # what a tokenizer makes of `stop`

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
        return unset or self.top_k == 1 or self.top_p == 0 or self.temperature == 0

    def _get_stop_words(self) -> list[list[int]]:
        if self.stop is not None and self._stop_word_ids is None:
            raise RuntimeError("SamplingParams.stop is not processed by tokenizer")
        return [[token] for token in self.stop_token_ids or []] + (self._stop_word_ids or [])

    def _get_sampling_config(self) -> SamplingConfig:
        return SamplingConfig(top_k=self.top_k, top_p=self.top_p, temperature=self.temperature)


def job_for(prompt: list[int], params: SamplingParams, streaming: bool, end_id: int | None) -> Job:
    """`end_id` is the tokenizer's, if there is one."""
    end_id = end_id if params.end_id is None else params.end_id
    if end_id is None:
        raise ValueError("tokenizer is required to reset end_id if it is None")
    given, new = vars(params), DIALECT.new_sampling_params
    logprobs = given.get("logprobs")
    return Job(
        prompt=list(prompt),
        max_tokens=params.max_tokens,
        end_id=None if params.ignore_eos else end_id,
        stop_words=[] if new and params.ignore_eos else params._get_stop_words(),
        streaming=streaming,
        n=params.n if params.use_beam_search else params.best_of,
        beam_width=params.best_of if params.use_beam_search else 1,
        top_k=params.top_k,
        top_p=1.0 if new and params.top_p is None and not params._is_greedy() else params.top_p,
        temperature=params.temperature,
        seed=params.seed,
        processor=given.get("logits_processor"),
        wants_log_probs=bool(logprobs or given.get("return_log_probs") or (new and logprobs == 0)),
        best_log_probs=(logprobs or 0) if new else 0,
        wants_logits=params.return_generation_logits,
    )
