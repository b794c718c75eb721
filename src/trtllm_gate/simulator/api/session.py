"""`tensorrt_llm.runtime.Session`, for Whisper's encoder alone."""

from dataclasses import dataclass

import torch

from trtllm_gate.simulator.native import InvalidShape
from trtllm_gate.simulator.network.engine import DEVICE, DTYPE, Engine
from trtllm_gate.simulator.network.whisper import WhisperEncoder

INPUT_TYPES = {"input_features": "float16", "input_lengths": "int32", "position_ids": "int32"}


def str_dtype_to_trt(dtype: str) -> str:
    return dtype


@dataclass
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]


class Session:
    def __init__(self, encoder: WhisperEncoder) -> None:
        self._encoder = encoder

    @staticmethod
    def from_serialized_engine(engine: bytes) -> "Session":
        return Session(WhisperEncoder(Engine.deserialize(engine)))

    def infer_shapes(self, inputs: list[TensorInfo]) -> list[TensorInfo]:
        if {info.name: info.dtype for info in inputs} != INPUT_TYPES:
            raise ValueError(f"The engine's inputs are {INPUT_TYPES}")
        frames = next(info.shape[0] for info in inputs if info.name == "input_features")
        shape = (frames + 1) // 2, self._encoder.engine.config["hidden_size"]
        return [TensorInfo("encoder_output", "float16", shape)]

    def run(
        self, inputs: dict[str, torch.Tensor], outputs: dict[str, torch.Tensor], stream: int
    ) -> bool:
        assert all(t.device.type == DEVICE for t in inputs.values()), "Inputs must be on the GPU"
        lengths, positions = inputs["input_lengths"].tolist(), inputs["position_ids"].tolist()
        try:
            output = self._encoder.forward(inputs["input_features"].to(DTYPE), lengths, positions)
        except InvalidShape:
            return False
        outputs["encoder_output"].copy_(output)
        return True
