"""The tree's own loader takes every checkpoint that we write."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from fixtures.engines import TINY_MODELS, checkpoint_of
from tools.upstream.check import Problem, Result, check
from tools.upstream.rejection import SPARE_TENSORS, WRONG_DTYPE, strict_rejection
from trtllm_gate.testkit.engines.recipe import PARTS
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.testkit.models.checkpoints.whisper import (
    BOTH_ERAS,
    Era,
    decoder_checkpoint,
    encoder_checkpoint,
)
from trtllm_gate.testkit.models.whisper import Whisper

WHISPER_WRITERS = {"encoder": encoder_checkpoint, "decoder": decoder_checkpoint}


@dataclass(frozen=True)
class Load:
    name: str
    checkpoint: Checkpoint
    int8: bool = False
    spares: bool = False  # tensors that the model does not need are allowed


@cache
def tiny_model(kind: str) -> Any:
    return TINY_MODELS[kind]()  # type: ignore[operator]


def check_checkpoints(trtllm: Any, era: Era) -> Result:
    cases = [case for kind in TINY_MODELS for part in PARTS[kind] for case in _of(kind, part, era)]
    return check("checkpoints load", partial(judge, trtllm), cases, _planted(era))


def judge(trtllm: Any, case: Load) -> Iterator[Problem]:
    fatal = [WRONG_DTYPE] if case.spares else [WRONG_DTYPE, SPARE_TENSORS]
    with tempfile.TemporaryDirectory() as folder:
        case.checkpoint.save(Path(folder), int8=case.int8)
        if reason := strict_rejection(trtllm, partial(_load, trtllm, folder), *fatal):
            yield Problem(f"the checkpoint of {case.name}{' in int8' * case.int8}", reason)


def _load(trtllm: Any, folder: str) -> None:
    config = trtllm.models.PretrainedConfig.from_json_file(f"{folder}/config.json")
    trtllm.models.MODEL_MAP[config.architecture].from_checkpoint(folder, config=config)


def _of(kind: str, part: str, era: Era) -> Iterator[Load]:
    model, name = tiny_model(kind), f"{kind}/{part}"
    if not isinstance(model, Whisper):
        yield Load(name, checkpoint_of(model, part))
        return
    for int8 in (False, True):
        yield Load(f"{name} with {era} names", WHISPER_WRITERS[part](model, [era]), int8)
        yield Load(f"{name} with both sets of names", checkpoint_of(model, part), int8, spares=True)


def _planted(era: Era) -> list[tuple[Load, str]]:
    whisper, llama = tiny_model("whisper"), checkpoint_of(tiny_model("llama"), "decoder")
    other_era = [other for other in BOTH_ERAS if other != era]
    cut = llama.tensors | {"lm_head.weight": llama.tensors["lm_head.weight"][:, 1:].copy()}
    return [
        (Load("planted", encoder_checkpoint(whisper, other_era)), "Required but not provided"),
        (Load("planted", encoder_checkpoint(whisper)), SPARE_TENSORS),
        (Load("planted", replace(llama, tensors=cut)), "lm_head.weight"),
    ]
