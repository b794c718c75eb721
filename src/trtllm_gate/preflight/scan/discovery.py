"""Which files to read, in which language, and their text however it was saved."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import read_file
from trtllm_gate.util.text import decoded

MAX_BYTES = 2 << 20
MAX_NOTEBOOK_BYTES = 64 << 20  # its outputs hold images

_NAMES = {  # the first that matches the whole of a file's name, in lower case
    "python": r".*\.py",
    "shell": r".*\.(sh|bash|zsh|slurm|sbatch|sub)",
    "markdown": r".*\.(md|markdown)",
    "recipe": r".*\.toml",
    "yaml": r".*\.ya?ml(\.(j2|tpl|tmpl|template|gotmpl))?",
    "json": r".*\.json",
    "notebook": r".*\.ipynb",
    "triton": r".*\.pbtxt",
    "dockerfile": r"(.*\.)?(docker|container)file([._-].*)?",
    "makefile": r"(gnu)?makefile(\..*)?|.*\.mk",
    "service": r".*\.service|supervisord?\.conf",
}
_NAME = re.compile("|".join(f"(?P<{language}>{name})" for language, name in _NAMES.items()))
# Not read, but searched for a mention of TensorRT-LLM.
_OTHER = re.compile(r"(\.(ps1|bat|cmd|groovy|rst|tf|hcl|nomad|j2|tpl|conf|ini|cfg|env|[jt]s|go))?")
_CI_FOLDERS = (".github", ".gitlab", ".circleci", ".buildkite", ".tekton", ".devcontainer", ".ci")
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "dist-packages"}


def discover(paths: Iterable[Path]) -> dict[Path, bool]:
    """Each file, and whether it was named rather than found in a folder."""
    found: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        inside = dict.fromkeys(_walk(path), False) if path.is_dir() else {path: True}
        if not inside:
            raise InputError(f"{path}: holds no Python, shell, YAML or other file that is read")
        found = inside | found if path.is_dir() else found | inside
    return dict(sorted(found.items(), key=lambda item: item[0].parts))


def language(path: Path, source: str, named: bool) -> str:
    if known := _language_by_name(path.name):
        return known
    shebang = re.match(r"#!.*\b(python|(?:ba|z|da|k)?sh\b)", source)
    if shebang:
        return "python" if shebang[1] == "python" else "shell"
    if named and re.search(r"^FROM\s", source, re.MULTILINE):
        return "dockerfile"
    return "shell" if named and path.suffix in ("", ".txt") else "other"


def read_text(path: Path) -> str:
    """Names and flags are ASCII, so characters of a legacy encoding change no finding."""
    data = read_file(path, MAX_NOTEBOOK_BYTES if path.name.endswith(".ipynb") else MAX_BYTES)
    source = decoded(data, errors="replace")
    if "\0" in source:
        raise InputError(f"{path}: not a text file, or one in several encodings; save it as UTF-8")
    if "\r" in source:
        source = re.sub(r"\r+\n|\r", "\n", source)
    return source.lstrip("\ufeff").replace("\xa0", " ")


def _language_by_name(name: str) -> str | None:
    match = _NAME.fullmatch(name.lower())
    return match.lastgroup if match else None


def _walk(root: Path) -> Iterator[Path]:
    """Links are followed, and a folder that several lead to is read once."""
    seen = set()
    for name, children, files in os.walk(root, followlinks=True):
        folder = Path(name)
        status = folder.stat()
        if (status.st_dev, status.st_ino) in seen:
            children.clear()
            continue
        seen.add((status.st_dev, status.st_ino))
        children[:] = sorted(child for child in children if _is_users(folder / child))
        for path in (folder / file for file in files):
            is_wanted = _language_by_name(path.name) or _OTHER.fullmatch(path.suffix)
            if is_wanted and (path.is_file() or not path.exists()):  # a broken link is reported
                yield path


def _is_users(folder: Path) -> bool:
    hidden = folder.name.startswith(".") and folder.name not in _CI_FOLDERS
    return not (hidden or folder.name in _SKIPPED_FOLDERS or (folder / "pyvenv.cfg").exists())
