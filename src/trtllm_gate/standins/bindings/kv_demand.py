"""How many blocks a request holds, and how many more a scheduler must set aside for it."""

from typing import Any

from trtllm_gate.standins.bindings.kv_sequences import Sequences
from trtllm_gate.standins.bindings.request import LlmRequest


class Demand:
    def __init__(self, sequences: Sequences, may_pause: bool, steps: int) -> None:
        self.sequences, self.may_pause, self.steps = sequences, may_pause, steps

    def blocks_held(self, request: LlmRequest) -> list[Any]:
        sequence = self.sequences.by_id.get(request.request_id)
        return sequence.held if sequence else []

    def blocks_wanted(self, request: LlmRequest) -> int:
        """For its next step if it may be paused later; otherwise for all that it may generate."""
        sequences, longest = self.sequences, request.prompt_len + request.max_new_tokens
        if not self.may_pause:
            tokens = min(longest, sequences.window + sequences.spare_tokens)
            if sequences.slides and tokens < longest:
                tokens += sequences.cache.block_size  # a window seldom starts where a block does
        elif request.is_generation_in_progress_state:
            step = self.steps * (request.num_draft_tokens + 1)
            tokens = min(longest, sequences[request.request_id].length + step)
        else:
            tokens = request.prompt_len + request.num_draft_tokens
        blocks = sequences.cache.blocks_for(tokens)
        unshared = blocks - sequences.shared_blocks(request.prompt_len)
        blocks += unshared * (request.get_beam_width_by_iter() - 1)
        return max(0, blocks - len(self.blocks_held(request)))
