"""Recipes: which model to build, and with which `trtllm-build` flags."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtllm_gate.testkit.models.kinds import KINDS, QUANTIZATIONS
from trtllm_gate.util.errors import InputError, suggestion
from trtllm_gate.util.tomlfile import check_table, read_toml
from trtllm_gate.util.walk import files_in

OUR_FLAGS = ("--checkpoint_dir", "--output_dir")


@dataclass(frozen=True)
class Recipe:
    name: str
    model: str
    quantization: str  # "" for none
    flags: dict[str, tuple[str, ...]]  # by part


def load_recipe(path: Path) -> Recipe:
    table = read_toml(path)
    check_table(table, str(path), {"model": str, "build": dict}, {"quantization": str})
    model = table["model"]
    if model not in KINDS:
        raise InputError(f"{path}: unknown model {model!r}. {suggestion(model, KINDS)}")
    quantization, parts = table.get("quantization", ""), KINDS[model].parts
    named = [name for name in QUANTIZATIONS if name]
    if "quantization" in table and quantization not in named:
        choices = " or ".join(map(repr, named))
        raise InputError(f"{path}: quantization is {choices} or absent, not {quantization!r}")
    check_table(table["build"], f"{path}: [build]", dict.fromkeys(parts, dict), {})
    flags = {part: _flags(table["build"][part], f"{path}: [build.{part}]") for part in parts}
    return Recipe(path.stem, model, quantization, flags)


def find_recipes(folder: Path) -> list[tuple[Path, Recipe]]:
    """Those in subfolders too. A recipe's name is in test ids, so no two may have the same."""
    found: dict[str, Path] = {}
    for path in (path for path in files_in(folder) if path.suffix.lower() == ".toml"):
        if (twin := found.setdefault(path.stem, path)) != path:
            raise InputError(f"{twin} and {path} both get the name {path.stem!r}")
    if not found:
        raise InputError(f"{folder} holds no .toml file")
    return [(path, load_recipe(path)) for path in found.values()]


def _flags(table: dict[str, Any], where: str) -> tuple[str, ...]:
    check_table(table, where, {"flags": list}, {})
    words = tuple(word for entry in table["flags"] for word in _split(entry, where))
    for word in words:
        if word.partition("=")[0] in OUR_FLAGS:
            raise InputError(f"{where}: leave out {word}; the suite chooses the folders")
    return words


def _split(entry: object, where: str) -> list[str]:
    if not isinstance(entry, str):
        raise InputError(f"{where}: a flag is a string like '--max_batch_size 8', not {entry!r}")
    try:
        return shlex.split(entry)
    except ValueError as error:
        raise InputError(f"{where}: cannot split {entry!r}: {error}") from error
