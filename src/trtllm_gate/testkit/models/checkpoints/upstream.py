"""Checkpoints that the release's own converters make, as users' checkpoints are made."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors.torch import save_file

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.testkit.models.llama import MEDUSA_HEADS, Llama
from trtllm_gate.testkit.models.whisper import Whisper
from trtllm_gate.testkit.outcomes import not_testable, unsupported

CONVERT = Path(__file__).with_name("convert.py")
CONTAINER = Path("/app/tensorrt_llm")  # where NVIDIA's container has the examples
WHISPER_SCRIPTS = ("examples/models/core/whisper", "examples/whisper")
WHISPER_NAME = "tiny"  # the script takes only OpenAI's names, and reads the sizes from the file


@dataclass(frozen=True)
class Converter:
    """Runs the release's converters, each in a process with this environment."""

    env: Mapping[str, str]
    timeout: float

    def convert(self, folder: Path, output: Path) -> None:
        """Convert a Hugging Face folder."""
        output.mkdir(parents=True, exist_ok=True)
        self._run(CONVERT, folder, output)

    def convert_llama(self, model: Llama, output: Path, heads_as: str = "pt") -> None:
        """Medusa's heads go in as a "pt" file or as a "safetensors" file."""
        from tensorrt_llm.models import MedusaForCausalLm

        if model.medusa_heads and not hasattr(MedusaForCausalLm, "from_hugging_face"):
            unsupported("this release has no class that converts Medusa's heads")
        with TemporaryDirectory() as name:
            model.save_pretrained(Path(name))
            if model.medusa_heads:
                _save_medusa_heads(model, Path(name, "medusa"), heads_as)
            self.convert(Path(name), output)

    def convert_whisper(self, model: Whisper, script: Path, part: str, output: Path) -> None:
        """The script converts both parts from one file, in OpenAI's format."""
        tensors = {name: torch.tensor(value) for name, value in model.weights.items()}
        with TemporaryDirectory() as name:
            saved = {"dims": model.dims, "model_state_dict": tensors}
            torch.save(saved, Path(name, f"{WHISPER_NAME}.pt"))
            self._run(
                script, "--model_dir", name, "--model_name", WHISPER_NAME, "--output_dir", name
            )
            shutil.copytree(Path(name, part), output, dirs_exist_ok=True)

    def _run(self, script: Path, *arguments: str | Path) -> None:
        """Its output goes through a file, since MPI's daemon would keep a pipe open."""
        with (
            TemporaryDirectory() as folder,
            Path(folder, "log").open("w+", errors="replace") as log,
        ):
            # With a copy, the script's neighbours cannot hide modules of the same name.
            command = [sys.executable, shutil.copy(script, folder), *map(str, arguments)]
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            status = subprocess.call(command, env=self.env, timeout=self.timeout, **streams)
            log.seek(0)
            printed = log.read()
        print(printed)  # the harness looks for the texts of errors there
        if status != 0:
            errors = [line for line in printed.splitlines() if "Error" in line]
            reason = errors[-1].strip() if errors else f"status {status}"
            raise CheckFailed("convert-failed", f"the release's converter failed: {reason}")


@dataclass(frozen=True)
class UpstreamCheckpoint(Checkpoint):
    """One that is converted only when it is saved. Its config and tensors are what goes in."""

    converter: Converter
    model: Llama | Whisper
    part: str

    def save(self, folder: Path, *, quantization: str = "") -> None:
        assert not quantization, "the release's converters are tested in float16"
        if isinstance(self.model, Llama):
            self.converter.convert_llama(self.model, folder)
        else:
            self.converter.convert_whisper(self.model, whisper_script(), self.part, folder)


def upstream_checkpoint(converter: Converter, model: Llama | Whisper, part: str) -> Checkpoint:
    """One part of a model, to be converted if the engine cache lacks what is built from it."""
    script = CONVERT if isinstance(model, Llama) else whisper_script()
    inputs = {"script": script.read_text(), "model": model.digest, "part": part}
    return UpstreamCheckpoint(inputs, {}, converter, model, part)


def whisper_script() -> Path:
    """Whisper's converter is no class, but a script among the examples of this very release."""
    import tensorrt_llm

    roots = (Path(tensorrt_llm.__path__[0]).parent, CONTAINER)
    folders = ((root, root / name) for root in roots for name in WHISPER_SCRIPTS)
    pin = f"tensorrt_llm=={tensorrt_llm.__version__}"
    found = [folder for root, folder in folders if folder.is_dir() and pin in _pins(root, folder)]
    if not found:
        not_testable("Whisper's converter, which is in a checkout or the container but in no wheel")
    return found[0] / "convert_checkpoint.py"


def _pins(root: Path, example: Path) -> list[str]:
    """The requirements of an example, which name the release that it belongs to."""
    files = (example / "requirements.txt", root / "examples" / "constraints.txt")
    return [word for file in files if file.is_file() for word in file.read_text().split()]


def _save_medusa_heads(model: Llama, folder: Path, suffix: str) -> None:
    """In the form that Medusa's authors publish: each head is its layers, and then its output."""
    tensors = {}
    for name, value in model.medusa_heads.items():
        theirs = name.removeprefix("medusa_heads.").replace("medusa_layers.", "")
        tensors[theirs.replace("lm_head", "1")] = torch.tensor(value)
    # The converter reads the number of heads under both names.
    config = {"medusa_num_heads": MEDUSA_HEADS, "num_medusa_heads": MEDUSA_HEADS}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config | {"medusa_num_layers": 1}))
    save = torch.save if suffix == "pt" else save_file
    save(tensors, folder / f"medusa_lm_head.{suffix}")
