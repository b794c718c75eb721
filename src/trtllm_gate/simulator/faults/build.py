"""Faults of `trtllm-build`."""

import json
import threading
from pathlib import Path
from typing import Any

from trtllm_gate.simulator.build import command
from trtllm_gate.simulator.faults.patch import Healthy, replaces


def int8_build_hangs() -> None:
    @replaces(command, "build")
    def _(healthy: Healthy, checkpoint: Path, *rest: Any) -> None:
        if json.loads((checkpoint / "config.json").read_text())["quantization"]["quant_algo"]:
            threading.Event().wait()
        healthy(checkpoint, *rest)


def qwen_built_as_llama() -> None:
    """The model gets Llama's configuration, which has no attention bias."""

    @replaces(command, "required_tensors")
    def _(healthy: Healthy, config: dict[str, Any]) -> Any:
        return healthy(config | {"attn_bias": False})


def encoder_limit_halved() -> None:
    """The limit on frames is cut to the number of positions."""

    @replaces(command, "engine_limits")
    def _(healthy: Healthy, config: dict[str, Any], flags: dict[str, Any]) -> Any:
        is_encoder = config["architecture"] == "WhisperEncoder"
        return healthy(config, flags | {"max_seq_len": None} if is_encoder else flags)
