"""`trtllm-build`. An engine is the checked checkpoint, rounded to int8 if it asks for that."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from trtllm_gate.simulator import faults
from trtllm_gate.simulator.active import DIALECT, FAULT_NAMES
from trtllm_gate.simulator.build.limits import engine_limits
from trtllm_gate.simulator.build.tensors import old_name, required_tensors

Tensors = dict[str, NDArray[Any]]

PRECISIONS = ["auto", "float16", "float32", "bfloat16", "disable"]
CHOICES = {
    "use_paged_context_fmha": ["enable", "disable"],
    "speculative_decoding_mode": ["medusa"],
    "kv_cache_type": ["paged"],
    **{flag: PRECISIONS for flag in DIALECT.flags if flag.endswith("_plugin")},
}
QUANTIZED = ("qkv.weight", "dense.weight", "fc.weight", "gate.weight", "proj.weight")


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trtllm-build", allow_abbrev=False)
    parser.add_argument("--checkpoint_dir", type=Path, required=True)
    parser.add_argument("--output_dir", type=Path, required=True)
    for flag, default in DIALECT.flags.items():
        if default is False:
            parser.add_argument(f"--{flag}", action="store_true")
        elif flag in CHOICES:
            parser.add_argument(f"--{flag}", choices=CHOICES[flag], default=default)
        else:
            parser.add_argument(f"--{flag}", type=int, default=default)
    return parser


def build(checkpoint: Path, output: Path, flags: dict[str, Any]) -> None:
    config = json.loads((checkpoint / "config.json").read_text())
    limits = engine_limits(config, flags)
    tensors = _checked(config, load_file(checkpoint / "rank0.safetensors"))
    if config.get("quantization", {}).get("quant_algo") == "W8A16":
        tensors |= {name: _int8(tensors[name]) for name in tensors if name.endswith(QUANTIZED)}
    output.mkdir(parents=True, exist_ok=True)
    engine = {"version": DIALECT.version, "pretrained_config": config, "build_config": limits}
    text = json.dumps(engine, indent=2)
    (output / "config.json").write_text(text)
    tensors["config"] = np.frombuffer(text.encode(), dtype=np.uint8)
    save_file(tensors, output / "rank0.engine")


def _checked(config: dict[str, Any], provided: Tensors) -> Tensors:
    shapes = required_tensors(config)
    old = DIALECT.old_whisper_names
    names = {name: old_name(config["architecture"], name) if old else name for name in shapes}
    if missing := set(names.values()) - set(provided):
        raise RuntimeError(f"Required but not provided tensors:{missing}")
    for name, shape in shapes.items():
        if provided[names[name]].shape != shape:
            raise RuntimeError(f"{names[name]} is not the same shape as the original: {shape}")
    return {name: provided[theirs] for name, theirs in names.items()}


def _int8(weight: NDArray[Any]) -> NDArray[Any]:
    scale = np.abs(weight).max(axis=1, keepdims=True).astype(np.float32) / 128
    steps = np.round(weight / np.maximum(scale, 1e-12)).clip(-128, 127)
    return np.asarray(steps * scale, dtype=np.float16)


def main() -> None:
    if not DIALECT.engines:
        sys.exit("trtllm-build: command not found")
    faults.inject(FAULT_NAMES, building=True)
    flags = vars(parser().parse_args())
    try:
        build(flags.pop("checkpoint_dir"), flags.pop("output_dir"), flags)
    except (RuntimeError, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
