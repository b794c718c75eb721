"""Where the suite's own files are."""

import functools
import hashlib
from pathlib import Path

from trtllm_gate import __version__
from trtllm_gate.records.known_issues import KnownIssue, read_issues
from trtllm_gate.util.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
_PARTS = ("tests", "perf", "fixtures", "engines")


def suite_root() -> Path:
    """The folder that holds tests/, fixtures/, engines/, conftest.py and pyproject.toml.

    A wheel carries it inside the package. An editable install uses the checkout.
    """
    for folder in (_PACKAGE / "suite", _PACKAGE.parents[1]):
        if (folder / "pyproject.toml").is_file() and (folder / "conftest.py").is_file():
            return folder
    raise InputError(f"{_PACKAGE} was installed without its test suite; reinstall trtllm-gate")


def suite_areas() -> tuple[str, ...]:
    """The folders under tests/ that hold tests. Each is a marker too."""
    return tuple(sorted({path.parent.name for path in suite_root().glob("tests/*/test_*.py")}))


def suite_id(root: Path, known_issues: str = "fixtures/known_issues.toml") -> str:
    """The known issues are left out, so that listing one does not spoil a saved baseline."""
    digest = hashlib.sha256()
    folders = [*(root / top for top in _PARTS), _PACKAGE / "testkit"]
    files = {p.relative_to(top.parent): p for top in folders for p in top.rglob("*") if p.is_file()}
    for name, path in sorted(files.items()):
        litter = any(part.startswith((".", "__pycache__")) for part in name.parts)
        if not litter and name != Path(known_issues):
            digest.update(f"{name}\0".encode() + hashlib.sha256(path.read_bytes()).digest())
    return f"{__version__}-{digest.hexdigest()[:16]}"


@functools.cache
def suite_issues() -> dict[str, KnownIssue]:
    """By id, whichever releases they are for. They give names to the features in a verdict."""
    path = suite_root() / "fixtures" / "known_issues.toml"
    return {issue.id: issue for issue in (read_issues(path) if path.exists() else [])}
