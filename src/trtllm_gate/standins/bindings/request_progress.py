"""The part of `LlmRequest` that says how far a request has come: its state and its prefill."""

from dataclasses import dataclass

from trtllm_gate.standins.bindings.enums import LlmRequestState as State
from trtllm_gate.standins.bindings.enums import RequestStage
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.native import Native


@dataclass
class _Prefill:
    position: int = 0
    reused: int = 0


def _in_state(*states: State) -> property:
    return property(lambda request: request.state in states)


class RequestProgress(Native):
    prompt_len: int

    is_context_init_state = _in_state(State.CONTEXT_INIT)
    is_generation_in_progress_state = _in_state(
        State.GENERATION_IN_PROGRESS, State.GENERATION_TO_COMPLETE
    )
    is_context_finished = is_generation_in_progress_state
    is_generation_complete_state = _in_state(State.GENERATION_COMPLETE)
    is_finished = is_generation_complete_state

    # No request here has an encoder, or is one half of a disaggregated one.
    is_encoder_init_state = False
    is_context_only_request = False
    is_generation_only_request = False
    is_disagg_generation_init_state = False
    is_disagg_generation_transmission_complete = False
    is_disagg_generation_transmission_in_progress = False
    is_disagg_context_transmission_state = False
    is_disagg_context_complete_state = False

    use_draft_model = False

    def _start_prefill(self) -> None:
        self.state = State.CONTEXT_INIT
        # A draft model has a cache of its own, which may hold more or less of the prompt.
        self._target_prefill, self._draft_prefill = _Prefill(), _Prefill()
        self._chunk_size = self.prompt_len

    @property
    def _prefill(self) -> _Prefill:
        return self._draft_prefill if self.use_draft_model else self._target_prefill

    @property
    def state_value(self) -> int:
        return int(self.state)

    @property
    def stage(self) -> RequestStage:
        if self.is_context_init_state:
            return RequestStage.CONTEXT_IN_PROGRESS
        if self.is_finished:
            return RequestStage.GENERATION_COMPLETE
        return RequestStage.GENERATION_IN_PROGRESS

    @property
    def context_current_position(self) -> int:
        return self._prefill.position

    @context_current_position.setter
    def context_current_position(self, position: int) -> None:
        self._prefill.position = position

    @property
    def context_remaining_length(self) -> int:
        return self.prompt_len - self._prefill.position

    @property
    def prepopulated_prompt_len(self) -> int:
        return self._prefill.reused

    @property
    def context_chunk_size(self) -> int:
        self._check_in_context("getContextChunkSize")
        return self._chunk_size

    @context_chunk_size.setter
    def context_chunk_size(self, size: int) -> None:
        self._check_in_context("setContextChunkSize")
        check(size >= 0, f"The chunk size of context ({size}) can't be negative.")
        self._chunk_size = min(size, self.context_remaining_length)

    @property
    def is_first_context_chunk(self) -> bool:
        return self._prefill.position == self._prefill.reused

    @property
    def is_last_context_chunk(self) -> bool:
        return self.context_chunk_size == self.context_remaining_length

    def move_to_next_context_chunk(self) -> None:
        self._check_in_context("Chunking")
        self._target_prefill.position += self._chunk_size
        self._draft_prefill.position += self._chunk_size
        self.context_chunk_size = 0

    def set_prepopulated_prompt_len(
        self, prepopulated_prompt_len: int, kv_tokens_per_block: int
    ) -> None:
        """The chunk moves past what was reused. Unless it is the last, it ends with a block."""
        reused = prepopulated_prompt_len
        check(reused < self.prompt_len, "prepopulatedPromptLen >= promptLen")
        self._prefill.reused = reused
        if reused:
            end = reused + self.context_chunk_size
            if end < self.prompt_len:
                end -= end % kv_tokens_per_block
            self._prefill.position = reused
            self.context_chunk_size = end - reused

    def _check_in_context(self, action: str) -> None:
        check(self.is_context_init_state, f"{action} is only possible during the context phase.")
