"""From an audio prompt to Whisper's inputs, with the processor files of the model's folder."""

from pathlib import Path
from typing import Any

import torch

from trtllm_gate.simulator.runtime.job import Job


class AudioProcessor:
    def __init__(self, folder: Path, start_id: int) -> None:
        from transformers import AutoProcessor

        processor: Any = AutoProcessor.from_pretrained(folder)  # type: ignore[no-untyped-call]
        forced = processor.get_decoder_prompt_ids(language="en", task="transcribe")
        self.prompt = [start_id, *(token for _, token in sorted(forced))]
        self.end_id: int = processor.tokenizer.eos_token_id
        self._extractor = processor.feature_extractor

    def add_audio(self, job: Job, inputs: dict[str, Any]) -> None:
        ((samples, rate),) = inputs["multi_modal_data"]["audio"]
        if rate != (expected := self._extractor.sampling_rate):
            raise ValueError(f"Whisper expects {expected} Hz audio; got {rate} Hz.")
        if len(samples) > self._extractor.n_samples:
            raise ValueError(f"Audio is {len(samples) / rate:.2f}s long")
        (features,) = self._extractor(samples, sampling_rate=rate).input_features
        job.features = torch.as_tensor(features).T.half().contiguous()
