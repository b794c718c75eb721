"""Prepares a `source:` target: its tree, its packages, and what it declares of its native half."""

import hashlib
import shlex
from pathlib import Path

from trtllm_gate.preflight import load_api
from trtllm_gate.preflight.api.native.declarations import read_declarations
from trtllm_gate.records.run import SOURCE_PREFIX
from trtllm_gate.standins import switch
from trtllm_gate.standins.requirements import requirements
from trtllm_gate.storage import trees
from trtllm_gate.storage.cache import Entry
from trtllm_gate.targets import missing_packages
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import to_json
from trtllm_gate.util.release_files import UnreachableError

_FILE = "declarations.json"


def source_variables(target: str, cache: Path) -> dict[str, str]:
    """The environment variables under which a process imports that release."""
    try:
        tree = trees.source_tree(target.removeprefix(SOURCE_PREFIX), cache)
    except UnreachableError as error:
        raise InputError(f"{target}: {error}") from error
    version = trees.version_in(tree)
    if missing := missing_packages(requirements(tree)):
        raise InputError(
            f"the Python of TensorRT-LLM {version} needs other packages than this environment has."
            f" Install them with `pip install {shlex.join(missing)}`, or use"
            f" `trtllm-gate run {shlex.quote(target)}`, which makes an environment for them."
        )
    return switch.environment(tree, _declarations(tree, cache), cache)


def _declarations(tree: Path, cache: Path) -> Path:
    """Read afresh for each run, so that no edit is missed, and stored for the run's processes."""
    text = to_json(read_declarations(load_api(tree).package))
    key = {
        "target": "a source's bindings",
        "sha256": hashlib.sha256(text.encode()).hexdigest(),
    }
    entry = Entry(cache.absolute() / trees.FOLDER, key)

    def write(folder: Path) -> None:
        (folder / _FILE).write_text(text)

    entry.ensure(write)
    return entry.path / _FILE
