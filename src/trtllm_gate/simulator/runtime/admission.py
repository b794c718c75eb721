"""What a request must satisfy. One that doesn't is refused alone, before it joins a batch."""

import torch

from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.runtime.job import Job
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins.errors import check, log


class Admission:
    def __init__(self, settings: Settings, decoder: Engine, encoder: Engine | None) -> None:
        self.settings, self.decoder, self.encoder = settings, decoder, encoder

    def admit(self, job: Job) -> None:
        self.check_lengths(job)
        self.check_options(job)
        if job.table is not None:
            self.check_table(job, job.table)
        if self.encoder is not None:
            assert job.features is not None, "The request has no encoder input"
            self.check_frame_limit(len(job.features), self.encoder)
            self.check_features(job.features, self.encoder)
            self.check_frames(job, len(job.features))

    def check_lengths(self, job: Job) -> None:
        settings, limits, length = self.settings, self.decoder.limits, len(job.prompt)
        limit = limits["max_seq_len"] - 1
        limit = limit if settings.chunked else min(limit, settings.max_num_tokens)
        check(length <= limit, f"Prompt length ({length}) exceeds maximum input length ({limit}).")
        room = limits["max_seq_len"] - limits["max_draft_len"] - length
        if job.max_tokens > room:
            log("WARNING", f"Number of requested output tokens is changed to ({room}).")
            job.max_tokens = room
        if job.streaming and settings.may_pause and not settings.chunked and not settings.pytorch:
            # After a pause, all that it has streamed must fit into one prompt.
            message = "Request sequence length is potentially greater than max input length."
            check(length + job.max_tokens - 1 <= limit, message)

    def check_options(self, job: Job) -> None:
        size, beams = self.decoder.config["vocab_size"], self.settings.max_beam_width
        end = -1 if job.end_id is None else job.end_id
        check(-1 <= end < size, f"EndId ({end}) is not within acceptable range [-1, {size}).")
        message = f"Requested beam width {job.beam_width} is larger than configured max beam width"
        check(job.beam_width <= beams, f"{message} {beams}")
        check(job.slots <= self.settings.max_batch_size, f"n ({job.n}) exceeds max_batch_size")
        message = "gather_generation_logits must be enabled in ExecutorConfig"
        check(self.settings.gathers_logits or not job.wants_logits, message)

    def check_table(self, job: Job, table: torch.Tensor) -> None:
        limit = self.decoder.limits["max_prompt_embedding_table_size"]
        limit //= self.settings.max_batch_size
        message = f"Prompt vocab size{len(table)} is larger than max prompt vocab size of {limit}."
        check(len(table) <= limit, message)
        if self.settings.cache.reuse and job.extra_ids is not None:
            message = "inputTokenExtraIds vector size must be the same as input token vector size"
            check(len(job.extra_ids) == len(job.prompt), message)

    def check_frame_limit(self, frames: int, encoder: Engine) -> None:
        limit = encoder.limits["max_input_len"]
        message = f"Encoder length ({frames}) exceeds maximum encoder input length ({limit})."
        check(frames <= limit, message)

    # Upstream makes none of the checks below. The faults of `+stock` take them away.

    def check_features(self, features: torch.Tensor, encoder: Engine) -> None:
        n_mels = encoder.config["n_mels"]
        fits = len(features) > 0 and features.shape[1:] == (n_mels,)
        check(fits, f"The features are {list(features.shape)}, not [frames, {n_mels}].")
        check(features.dtype == torch.float16, f"The features are {features.dtype}, not float16.")

    def check_frames(self, job: Job, frames: int) -> None:
        limit = self.decoder.limits["max_encoder_input_len"]
        check(frames <= limit, f"{frames} frames exceed max_encoder_input_len ({limit}).")
        check(frames % 2 == 0, f"The number of frames ({frames}) must be even.")
        job.encoder_length = job.encoder_length or frames // 2
        check(job.encoder_length == frames // 2, "encoder_output_length must be half the frames.")
