"""The operators with which `GenerationSession` picks tokens.

Only greedy decoding is stood in for. Sampling, penalties and beams are wholly C++, so a test of
them would test this file and nothing of the release.
"""

from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.errors import NoStandIn, check, entry_point
from trtllm_gate.standins.native import Native

# The arguments have no names at the call, so a release's layout is told from their number.
_SETUP = """batch_size beam_width top_k top_p temperature repetition_penalty presence_penalty
    frequency_penalty prompt_ignore_length min_length length_penalty early_stopping diversity_rate
    random_seed top_p_decay top_p_min top_p_reset_ids no_repeat_ngram_size min_p log_probs
    cum_log_probs""".split()  # noqa: SIM905
_NOT_YET_IN_SETUP = {21: (), 20: ("prompt_ignore_length",), 19: ("prompt_ignore_length", "min_p")}
_GREEDY = {
    "beam_width": 1,
    "top_k": 1,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "min_length": 1,
    "no_repeat_ngram_size": 0,
    "log_probs": False,
    "cum_log_probs": False,
}
_FORWARD = """logits step longest_prompt window sink iteration batch_size end_ids embedding_bias
    prompt_lengths limits stop_words stop_word_counts longest_stop bad_words bad_word_counts
    longest_bad beam_sources output_ids new_tokens was_finished finished lengths
    """.split()  # noqa: SIM905
_FOR_BEAMS_AND_SCORES = 14  # further arguments of `forward`
_BY_END_ID, _BY_LENGTH = 1, 4


class DynamicDecodeOp(Native):
    def __init__(
        self,
        max_batch_size: int,
        max_beam_width: int,
        vocab_size: int,
        vocab_size_padded: int,
        tensor_parallel: int,
        pipeline_parallel: int,
        dtype: torch.dtype,
    ) -> None:
        self._vocab_size = vocab_size
        self._is_set_up = False

    def setup(self, *arguments: Any) -> None:
        if len(arguments) not in _NOT_YET_IN_SETUP:
            raise NoStandIn(f"DynamicDecodeOp.setup with {len(arguments)} arguments")
        names = [name for name in _SETUP if name not in _NOT_YET_IN_SETUP[len(arguments)]]
        settings = dict(zip(names, arguments, strict=True))
        for name, neutral in _GREEDY.items():
            if settings[name] is not None and (torch.as_tensor(settings[name]) != neutral).any():
                raise NoStandIn(f"DynamicDecodeOp with {name} other than {neutral}")
        self._is_set_up = True

    def forward(self, *arguments: Any) -> Tensor:
        """Appends a token to each unfinished sequence, and says whether all are finished."""
        check(self._is_set_up, "Beam width is not set. setup() must be called before forward()")
        if len(arguments) != len(_FORWARD) + _FOR_BEAMS_AND_SCORES:
            raise NoStandIn(f"DynamicDecodeOp.forward with {len(arguments)} arguments")
        given = dict(zip(_FORWARD, arguments, strict=False))
        for name in ("embedding_bias", "stop_words", "bad_words"):
            if given[name] is not None:
                raise NoStandIn(f"DynamicDecodeOp with {name}")
        lengths, finished = given["lengths"].view(-1), given["finished"].view(-1)
        best = given["logits"][:, 0, : self._vocab_size].float().argmax(-1).tolist()
        for sequence, token in enumerate(best):
            if finished[sequence]:
                continue
            given["output_ids"][sequence, int(lengths[sequence])] = token
            given["new_tokens"][sequence] = token
            if token == given["end_ids"][sequence]:
                finished[sequence] = _BY_END_ID  # the end id is stored, and not counted
                continue
            lengths[sequence] += 1
            if lengths[sequence] >= given["limits"][sequence]:
                finished[sequence] = _BY_LENGTH
        return torch.tensor([bool(finished.all())])


@entry_point
def gather_tree(lengths: Tensor, output_ids: Tensor, *others: Any) -> Tensor:
    """The finished rows. With one beam there is no tree to follow."""
    batch_size, beam_width, longest, _ = others[-4:]
    if beam_width > 1:
        raise NoStandIn("gather_tree with beams")
    return output_ids.reshape(batch_size, beam_width, longest).clone()
