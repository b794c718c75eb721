"""Where the suite's own files are."""

import functools
import hashlib
import re
from pathlib import Path

from trtllm_gate import __version__
from trtllm_gate.records.known_issues import KnownIssue, read_issues
from trtllm_gate.util.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_SUITE = ("tests", "perf", "fixtures", "engines", "conftest.py")
_IN_PACKAGE = ("testkit", "testing.py", "plugin", "records/signatures.py", "records/releases.py")
# Python's tokenize would do, but it adds a fifth of a second to every start of pytest.
_STRING_OR_COMMENT = re.compile(
    rb"""
    (?= ["'\# \t] )  # which only saves time
    (?: (?P<string> (?P<triple> "{3} | '{3} ) (?: \\. | [^\\] )*? (?P=triple)
                  | (?P<quote> ["'] ) (?: \\. | [^\\\n] )*? (?P=quote) )
      | ^ [ \t]* \# [^\n]* \n
      | [ \t]* \# [^\n]* )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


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
    """A digest of all that decides a test's outcome.

    The known issues are left out, so that listing one does not spoil a saved baseline.
    """
    files = _files(root, _IN_SUITE) | _files(_PACKAGE, _IN_PACKAGE)
    files.pop(Path(known_issues), None)
    return f"{__version__}-{_digest_of_all(files)}"


def folder_digest(folder: Path) -> str:
    return _digest_of_all(_files(folder, ("",)))


def _digest_of_all(files: dict[Path, Path]) -> str:
    listing = "".join(f"{name}\0{file_digest(path)}\n" for name, path in sorted(files.items()))
    return _digest(listing.encode())


def file_digest(path: Path) -> str:
    """A digest of the contents. The comments of a Python file do not count."""
    contents = path.read_bytes()
    if path.suffix == ".py" and b"#" in contents:
        contents = _STRING_OR_COMMENT.sub(rb"\g<string>", contents)
    return _digest(contents)


def _files(base: Path, parts: tuple[str, ...]) -> dict[Path, Path]:
    paths = (path for part in parts for path in (base / part, *(base / part).rglob("*")))
    files = {path.relative_to(base): path for path in paths if path.is_file()}
    return {name: path for name, path in files.items() if not _is_litter(name)}


def _is_litter(name: Path) -> bool:
    return any(part.startswith((".", "__pycache__")) for part in name.parts)


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


@functools.cache
def suite_issues() -> dict[str, KnownIssue]:
    """By id, whichever releases they are for. They give names to the features in a verdict."""
    path = suite_root() / "fixtures" / "known_issues.toml"
    return {issue.id: issue for issue in (read_issues(path) if path.exists() else [])}
