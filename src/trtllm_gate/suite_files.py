"""Where the suite's own files are."""

import hashlib
from pathlib import Path

from trtllm_gate import __version__
from trtllm_gate.errors import InputError

_PARTS = ("tests", "perf", "fixtures", "engines")


def suite_root() -> Path:
    """The folder that holds tests/, fixtures/, engines/, conftest.py and pyproject.toml.

    A wheel carries it inside the package. An editable install uses the checkout.
    """
    package = Path(__file__).resolve().parent
    for folder in (package / "suite", package.parents[1]):
        if (folder / "pyproject.toml").is_file() and (folder / "conftest.py").is_file():
            return folder
    raise InputError(f"{package} was installed without its test suite; reinstall trtllm-gate")


def suite_id(root: Path, known_issues: str = "fixtures/known_issues.toml") -> str:
    """The known issues are left out, so that listing one does not spoil a saved baseline."""
    digest = hashlib.sha256()
    paths = (path for top in _PARTS for path in (root / top).rglob("*"))
    for path in sorted(filter(Path.is_file, paths)):
        name = path.relative_to(root)
        litter = any(part.startswith((".", "__pycache__")) for part in name.parts)
        if not litter and name != Path(known_issues):
            digest.update(f"{name}\0".encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"{__version__}-{digest.hexdigest()[:16]}"
