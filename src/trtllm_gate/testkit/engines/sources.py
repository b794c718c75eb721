"""Noting in the call log what a setup runs, and the files from which a report can remake it."""

from collections.abc import Callable
from pathlib import Path

import tensorrt_llm

from trtllm_gate.testkit.checks.tokens import INT8_TOLERANCE, TOLERANCES
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.engines.engine import Engine
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.testkit.models.whisper import Whisper


def note_setup(
    engine: Engine,
    scratch: Path,
    *,
    is_users: bool,
    checkpoint_of: Callable[[str], Checkpoint],
    hugging_face: Callable[[], str],
) -> None:
    """A user's own weights are never copied. The functions are called only for a built engine."""
    checkpoints, reference = {}, ""
    folders = {"decoder": engine.decoder, "encoder": engine.encoder}
    for part in () if is_users else engine.flags:
        folder = scratch / f"checkpoint-{Path(str(folders[part])).name}"
        if not folder.exists():
            checkpoint_of(part).save(folder, quantization=engine.quantization)
        checkpoints[part] = str(folder)
    if not (is_users or isinstance(engine.model, Whisper)):
        reference = hugging_face() if engine.flags else engine.decoder
    log.note_setup(
        may_keep_models=not is_users,
        version=tensorrt_llm.__version__,
        model={"name": engine.model and engine.model.name, "kind": engine.kind},
        quantization=engine.quantization,
        tolerance=TOLERANCES.get(engine.quantization, INT8_TOLERANCE),
        folders=folders,
        flags=engine.flags,
        checkpoints=checkpoints,
        reference=reference,
    )
