"""Noting in the call log what a setup runs, and the files from which a report can remake it."""

from collections.abc import Mapping
from pathlib import Path

import tensorrt_llm

from trtllm_gate.testkit.checks.tokens import INT8_TOLERANCE, TOLERANCES
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.engines.engine import Engine
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.testkit.models.whisper import Whisper


def note_setup(
    engine: Engine,
    twin: Engine,
    built_from: Mapping[str, Checkpoint],
    scratch: Path,
    *,
    is_users: bool,
) -> None:
    """`twin` is the same model as a Hugging Face folder. A user's own weights are never copied."""
    checkpoints = {}
    folders = {"decoder": engine.decoder, "encoder": engine.encoder}
    for part in () if is_users else engine.flags:
        built = str(folders[part])
        folder = scratch / f"checkpoint-{Path(built).name}"
        if not folder.exists():
            built_from[built].save(folder, quantization=engine.quantization)
        checkpoints[part] = str(folder)
    log.note_setup(
        may_keep_models=not is_users,
        version=tensorrt_llm.__version__,
        model={"name": engine.model and engine.model.name, "kind": engine.kind},
        quantization=engine.quantization,
        tolerance=TOLERANCES.get(engine.quantization, INT8_TOLERANCE),
        folders=folders,
        flags=engine.flags,
        checkpoints=checkpoints,
        reference="" if is_users or isinstance(engine.model, Whisper) else twin.decoder,
    )
