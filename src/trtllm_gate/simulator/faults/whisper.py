"""Faults of Whisper's encoder, and of what lets requests in to it."""

import os
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from trtllm_gate.simulator.faults.patch import Healthy, disable, replaces
from trtllm_gate.simulator.network.attention import StepTokens
from trtllm_gate.simulator.network.whisper import WhisperEncoder
from trtllm_gate.simulator.runtime.admission import Admission
from trtllm_gate.simulator.runtime.job import Job, Sequence
from trtllm_gate.simulator.runtime.memory import Memory
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.standins.errors import check


def whisper_position_broadcast() -> None:
    """The output length is not checked, and defaults to the number of frames."""

    @replaces(Admission, "check_frames")
    def _(healthy: Healthy, self: Admission, job: Job, frames: int) -> None:
        job.encoder_length = job.encoder_length or frames


def whisper_output_slice() -> None:
    """Likewise, but positions follow the frames, so only cutting up the output goes wrong."""
    whisper_position_broadcast()

    @replaces(WhisperEncoder, "encode")
    def _(healthy: Healthy, self: WhisperEncoder, clips: list[Tensor], declared: list[int]) -> Any:
        outputs = healthy(self, clips, [(len(clip) + 1) // 2 for clip in clips])
        return self.split(torch.cat(outputs), declared)


def whisper_unchecked_features() -> None:
    """Bad features are found out in the step, which fails every request in it."""
    disable(Admission, "check_features")

    @replaces(WhisperEncoder, "encode")
    def _(healthy: Healthy, self: WhisperEncoder, clips: list[Tensor], declared: list[int]) -> Any:
        for clip in clips:
            check(clip.dtype == torch.float16, "Incompatible data types")
            fits = len(clip) and clip.shape[1] == self.engine.config["n_mels"]
            check(fits, "Tensor 'input_features' has invalid shape")
        return healthy(self, clips, declared)


def whisper_refusal_sticks() -> None:
    """A refused request stays marked as in flight, and later ones trip over it."""
    spoiled: set[Admission] = set()

    @replaces(Admission, "admit")
    def _(healthy: Healthy, self: Admission, job: Job) -> None:
        check(self not in spoiled, "mInflightReqIds.empty()")
        spoiled.add(self)
        healthy(self, job)
        spoiled.remove(self)


def whisper_beam_illegal_access() -> None:
    """In two tiles, attention overruns a buffer at some lengths. The CUDA context stays broken."""
    forced = os.environ.get("TRTLLM_ENABLE_MMHA_MULTI_BLOCK_DEBUG") == "1"
    two_tiles = forced and os.environ.get("TRTLLM_MMHA_BLOCKS_PER_SEQUENCE") == "2"
    poisoned = False

    @replaces(Model, "step")
    def _(healthy: Healthy, self: Model, shares: dict[Sequence, int]) -> None:
        nonlocal poisoned
        poisoned |= two_tiles and any((s.job.encoder_length or 0) % 4 == 3 for s in shares)
        check(not poisoned, "CUDA runtime error in sync: an illegal memory access was encountered")
        healthy(self, shares)


def whisper_reuse_ignores_audio() -> None:
    """The decoder's blocks are reused by their tokens alone."""

    @replaces(Sequence, "reusable")
    def _(healthy: Healthy, self: Sequence) -> Any:
        return healthy(self) or (self.job.features is not None and len(self.beams) == 1)


def whisper_attends_across_clips() -> None:
    replaces(WhisperEncoder, "attention_lengths")(lambda healthy, self, lengths: [sum(lengths)])


def whisper_positions_run_on() -> None:
    """Positions don't start again with each clip."""

    @replaces(WhisperEncoder, "positions")
    def _(healthy: Healthy, self: WhisperEncoder, declared: list[int]) -> list[int]:
        return [position % 1500 for position in range(sum(declared))]


def whisper_swapped_rows() -> None:
    """The output is cut up as if the clips had come in reverse order."""

    @replaces(WhisperEncoder, "split")
    def _(healthy: Healthy, self: WhisperEncoder, output: Tensor, declared: list[int]) -> Any:
        ends = [len(output) - end for end in accumulate(declared)]
        return [output[end : end + length] for end, length in zip(ends, declared, strict=True)]


def whisper_output_one_short() -> None:
    """The decoder hears one position less than the encoder made."""

    @replaces(Model, "span")
    def _(healthy: Healthy, *args: Any) -> StepTokens:
        span: StepTokens = healthy(*args)
        span.cross_length -= 1
        return span


def whisper_cross_blocks_leak() -> None:
    """The last cross-attention block of each request is never given back."""

    @replaces(Memory, "release_audio")
    def _(healthy: Healthy, self: Memory, sequence: Sequence) -> None:
        del sequence.cross_blocks[-1:]
        healthy(self, sequence)
