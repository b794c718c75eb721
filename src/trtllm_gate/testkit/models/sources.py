"""The files of a model that the user names by a Hugging Face id or a folder. It needs no torch."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trtllm_gate.util.errors import InputError

MODELOPT_FILE = "hf_quant_config.json"
CONFIG_FILES = ("config.json", MODELOPT_FILE)
WEIGHT_FILES = ("model.safetensors", "model-*-of-*.safetensors")
# What turns text into tokens and back. The last file has further tokens that end an answer.
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer.model", "vocab.json", "merges.txt", "tokenizer_config.json"),
    *("added_tokens.json", "special_tokens_map.json", "chat_template.jinja", "chat_template.json"),
    "generation_config.json",
)
REMOTE_CODE = "auto_map"  # the key with which a JSON file names the model's own Python


def folder_of(source: str, *patterns: str) -> Path:
    """The folder itself, or one with those of the Hugging Face model's files that match."""
    if Path(source).is_dir():
        return Path(source)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, allow_patterns=list(patterns)))
    except Exception as error:  # the hub's client raises many unrelated types
        raise InputError(
            f"{source!r} is neither a folder nor a Hugging Face model that can be loaded: {error}"
        ) from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path.name}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"cannot read {path.name}: it holds no JSON object")
    return content


@contextmanager
def refused_as(source: str) -> Iterator[None]:
    """Name the model in any error. transformers has many types for a file that it cannot use."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise InputError(f"{source}: no model can be made of its files ({reason})") from error


def weight_files(source: str, folder: Path) -> list[Path]:
    if not (files := [file for pattern in WEIGHT_FILES for file in sorted(folder.glob(pattern))]):
        raise InputError(f"{source} has no model.safetensors")
    return files


def quantization_of(folder: Path) -> str:
    """The format's name, such as "awq", or ModelOpt's "FP8". Empty if the model has none."""
    if (folder / MODELOPT_FILE).is_file():
        settings = read_json(folder / MODELOPT_FILE).get("quantization")
    else:
        settings = read_json(folder / "config.json").get("quantization_config")
    if not isinstance(settings, dict):
        return ""
    return str(settings.get("quant_algo") or settings.get("quant_method") or "")


def is_dense_fp8(folder: Path) -> bool:
    """Whether the model has ModelOpt's FP8 with one scale for each tensor, and no experts."""
    config = read_json(folder / "config.json")
    keys = [*config, *(config.get("text_config") or ())]
    return quantization_of(folder) == "FP8" and not any("expert" in key for key in keys)


def end_ids(config: dict[str, Any]) -> list[int]:
    given = config.get("eos_token_id")
    return [] if given is None else given if isinstance(given, list) else [given]


def has_tokenizer(folder: Path) -> bool:
    return any((folder / name).is_file() for name in TOKENIZER_FILES[:5])


def load_tokenizer(folder: Path) -> Any:
    """From a copy, so that neither remote code nor the model's config.json has a say."""
    from transformers import AutoTokenizer

    with TemporaryDirectory() as copy:
        copy_tokenizer(folder, Path(copy))
        try:
            return AutoTokenizer.from_pretrained(copy, trust_remote_code=False)
        except Exception as error:  # each kind of tokenizer has errors of its own
            reason = f"{type(error).__name__}: {error}"
            raise InputError(
                f"its tokenizer does not load without remote code ({reason})"
            ) from error


def copy_tokenizer(source: Path, target: Path) -> None:
    for name in TOKENIZER_FILES:
        if (source / name).is_file():
            shutil.copyfile(source / name, target / name)
    if (settings := target / "tokenizer_config.json").is_file():
        kept = {key: value for key, value in read_json(settings).items() if key != REMOTE_CODE}
        settings.write_text(json.dumps(kept))
