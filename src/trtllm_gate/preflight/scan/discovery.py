"""Which files to read, in which language, and their text however it was saved."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import read_file

Language = Literal["python", "shell", "dockerfile", "markdown", "recipe", "other"]
MAX_BYTES = 2 << 20

_SUFFIXES: dict[str, Language] = {
    **dict.fromkeys((".sh", ".bash", ".slurm", ".sbatch", ".sub"), "shell"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    ".py": "python",
    ".toml": "recipe",
}
# Not read, but a mention of TensorRT-LLM in one is counted as unresolved.
_OTHER_SUFFIXES = {".yml", ".yaml", ".ipynb", ".mk", ".ps1", ".bat", ".groovy", ".rst", ""}
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "dist-packages"}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def discover(paths: Iterable[Path]) -> dict[Path, bool]:
    """Each file, and whether it was named rather than found in a folder."""
    found: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        inside = dict.fromkeys(_walk(path), False) if path.is_dir() else {path: True}
        if not inside:
            raise InputError(f"{path}: holds no Python file, shell script, Dockerfile or recipe")
        found = inside | found if path.is_dir() else found | inside
    return dict(sorted(found.items()))


def language(path: Path, source: str, named: bool) -> Language:
    if known := _language_by_name(path):
        return known
    shebang = re.match(r"#!.*\b(python|(?:ba|z|da|k)?sh\b)", source)
    if shebang:
        return "python" if shebang[1] == "python" else "shell"
    if named and re.search(r"^FROM\s", source, re.MULTILINE):
        return "dockerfile"
    return "shell" if named and path.suffix in ("", ".txt") else "other"


def read_text(path: Path) -> str:
    """Names and flags are ASCII, so a wrong guess at a legacy encoding changes no finding."""
    data = read_file(path, MAX_BYTES)
    marked = (encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if data.startswith(mark))
    try:
        source = data.decode(next(marked, "utf-8-sig"))
    except UnicodeDecodeError:
        source = data.decode("latin-1")
    if "\0" in source:
        raise InputError(f"{path}: not a text file, or UTF-16 without a byte order mark")
    return re.sub(r"\r+\n|\r", "\n", source).lstrip("\ufeff")


def _language_by_name(path: Path) -> Language | None:
    is_dockerfile = re.search(r"(^|[.])(docker|container)file($|[._-])", path.name.lower())
    return _SUFFIXES.get(path.suffix.lower()) or ("dockerfile" if is_dockerfile else None)


def _walk(root: Path) -> Iterator[Path]:
    for folder, children, names in os.walk(root):
        children[:] = [name for name in children if _is_users(Path(folder, name))]
        for path in (Path(folder, name) for name in names):
            if (_language_by_name(path) or path.suffix in _OTHER_SUFFIXES) and path.is_file():
                yield path


def _is_users(folder: Path) -> bool:
    hidden = folder.name.startswith(".") and folder.name not in (".github", ".devcontainer", ".ci")
    return not (hidden or folder.name in _SKIPPED_FOLDERS or (folder / "pyvenv.cfg").exists())
