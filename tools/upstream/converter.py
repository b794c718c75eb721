"""Our Whisper checkpoints equal what the tree's own converter writes from the same weights."""

import json
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from safetensors.numpy import load_file

from tools.upstream.check import Problem, Result, check
from tools.upstream.checkpoints import WHISPER_WRITERS, tiny_model
from tools.upstream.rejection import rejection
from trtllm_gate.testkit.engines.recipe import PARTS
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.testkit.models.checkpoints.whisper import Era
from trtllm_gate.testkit.models.weights import Array
from trtllm_gate.testkit.models.whisper import Whisper

TITLE = "Whisper checkpoints equal the converter's"
FLOAT16_STEP = 2.0**-11  # between neighbouring values just under 1


@dataclass(frozen=True)
class Pair:
    name: str
    ours: Checkpoint
    theirs: Checkpoint


def check_converter(tree: Path, era: Era) -> Result:
    script = next(tree.glob("examples/**/whisper/convert_checkpoint.py"), None)
    if script is None:
        return Result(TITLE, 0, [Problem(str(tree), "has no Whisper converter", certain=False)])
    pairs: list[Pair] = []
    kinds = (kind for kind in PARTS if isinstance(tiny_model(kind), Whisper))
    if reason := rejection(lambda: pairs.extend(p for k in kinds for p in _pairs(script, k, era))):
        return Result(TITLE, 0, [Problem(str(script), reason)])
    return check(TITLE, judge, pairs, _planted(pairs[0]))


def judge(pair: Pair) -> Iterator[Problem]:
    ours, theirs = pair.ours, pair.theirs
    for reason in [
        *_differences("config key", ours.config, theirs.config, _value_difference),
        *_differences("tensor", ours.tensors, theirs.tensors, _tensor_difference),
    ]:
        yield Problem(f"the checkpoint of {pair.name}", reason)


def _differences(
    what: str,
    ours: Mapping[str, Any],
    theirs: Mapping[str, Any],
    compare: Callable[[str, Any, Any], str | None],
) -> Iterator[str]:
    yield from (f"lacks the {what} {name}" for name in theirs if name not in ours)
    yield from (f"has a spare {what} {name}" for name in ours if name not in theirs)
    for name in filter(theirs.__contains__, ours):
        if difference := compare(name, ours[name], theirs[name]):
            yield f"the {what} {name} {difference}"


def _value_difference(name: str, ours: object, theirs: object) -> str | None:
    return None if json.dumps(ours) == json.dumps(theirs) else f"is {ours!r}, not {theirs!r}"


def _tensor_difference(name: str, ours: Array, theirs: Array) -> str | None:
    """The converter leaves the encoder's sinusoids in float32, and the loader rounds them."""
    sinusoids = name.endswith("position_embedding.weight") and theirs.dtype == np.float32
    if ours.shape != theirs.shape or (ours.dtype != theirs.dtype and not sinusoids):
        return f"is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}"
    distance = np.abs(ours.astype(np.float32) - theirs).max()
    return None if distance <= FLOAT16_STEP * sinusoids else f"differs by {distance:.2g}"


def _pairs(script: Path, kind: str, era: Era) -> Iterator[Pair]:
    model = tiny_model(kind)
    with tempfile.TemporaryDirectory() as folder:
        _convert(script, model, folder)
        for part, write in WHISPER_WRITERS.items():
            write(model, [era]).save(Path(folder, "ours"))
            yield Pair(f"{kind}/{part}", _read(Path(folder, "ours")), _read(Path(folder, part)))


def _convert(script: Path, model: Whisper, folder: str) -> None:
    state = {name: torch.tensor(value) for name, value in model.weights.items()}
    torch.save({"dims": model.dims, "model_state_dict": state}, f"{folder}/tiny.pt")
    flags = [f"--model_dir={folder}", "--model_name=tiny", f"--output_dir={folder}"]
    with patch.object(sys, "argv", [str(script), *flags]):
        runpy.run_path(str(script), run_name="__main__")


def _read(folder: Path) -> Checkpoint:
    config = json.loads((folder / "config.json").read_text())
    return Checkpoint(config, load_file(folder / "rank0.safetensors"))


def _planted(encoder: Pair) -> list[tuple[Pair, str]]:
    ours = encoder.ours

    def reversed_rows(suffix: str) -> tuple[Pair, str]:
        name = next(name for name in ours.tensors if name.endswith(suffix))
        tensors = ours.tensors | {name: ours.tensors[name][::-1]}
        return replace(encoder, ours=replace(ours, tensors=tensors)), f"{name} differs"

    relu = replace(encoder, ours=replace(ours, config=ours.config | {"hidden_act": "relu"}))
    return [reversed_rows("qkv.bias"), reversed_rows("position_embedding.weight"), (relu, "relu")]
