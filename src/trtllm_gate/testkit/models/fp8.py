"""A dense model with FP8 weights and activations, saved as ModelOpt does it: one scale a tensor."""

import json
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trtllm_gate.testkit.models.sources import MODELOPT_FILE
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.weights import Array

FP8 = torch.float8_e4m3fn
LARGEST = torch.finfo(FP8).max
# What calibration would find as the largest input of a projection, with room to spare. They
# differ, so that a runtime which takes another projection's scale is found out.
_LARGEST_INPUTS = {"o_proj": 24.0, "down_proj": 96.0, "c_proj": 96.0}
_LARGEST_NORMED_INPUT = 10.0


@dataclass(frozen=True, eq=False)
class Fp8Model(TextModel):
    """Its `weights` are what the stored ones come to with their scales."""

    @property
    def rounding(self) -> str:
        return "fp8"

    def network(self) -> Any:
        """It rounds each projection's input to FP8, as the runtime does."""
        network = super().network()
        for name in filter(_is_quantized, self.weights):
            module = network.get_submodule(name.removesuffix(".weight"))
            module.register_forward_pre_hook(partial(_round_input, _input_scale(name)))
        return network

    def save_pretrained(self, folder: Path) -> None:
        super().save_pretrained(folder)
        scheme = {"quant_algo": "FP8", "kv_cache_quant_algo": None, "exclude_modules": ["lm_head"]}
        settings = {"producer": {"name": "modelopt"}, "quantization": scheme}
        (folder / MODELOPT_FILE).write_text(json.dumps(settings, indent=2))

    def _stored_tensors(self) -> dict[str, Tensor]:
        tensors = super()._stored_tensors()
        for name in filter(_is_quantized, self.weights):
            weight, module = self.weights[name], name.removesuffix(".weight")
            tensors[name] = _quantized(torch.from_numpy(weight), _weight_scale(weight))
            tensors[f"{module}.weight_scale"] = torch.tensor(_weight_scale(weight))
            tensors[f"{module}.input_scale"] = torch.tensor(_input_scale(name))
        return tensors


def in_fp8(model: TextModel) -> Fp8Model:
    weights = dict(model.weights)
    for name in filter(_is_quantized, weights):
        scale = _weight_scale(weights[name])
        rounded = _quantized(torch.from_numpy(weights[name]), scale).float() * scale
        weights[name] = rounded.half().numpy()
    return Fp8Model(
        f"{model.name}-fp8", model.config, weights, model.tokenizer_folder, model.left_out
    )


def _is_quantized(name: str) -> bool:
    return ".layers." in name and name.endswith(("_proj.weight", "_fc.weight"))


def _weight_scale(weight: Array) -> float:
    """1.5 times a power of two. A release that joins tensors can then rescale them exactly."""
    exponent = math.frexp(float(np.abs(weight).max()) / (1.5 * LARGEST))[1]
    return math.ldexp(1.5, exponent)


def _input_scale(name: str) -> float:
    return _LARGEST_INPUTS.get(name.split(".")[-2], _LARGEST_NORMED_INPUT) / LARGEST


def _quantized(values: Tensor, scale: float) -> Tensor:
    return (values.float() / scale).clamp(-LARGEST, LARGEST).to(FP8)


def _round_input(scale: float, module: object, inputs: tuple[Tensor]) -> Tensor:
    return (_quantized(inputs[0], scale).float() * scale).to(inputs[0].dtype)
