"""Where the suite's own files are."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from trtllm_gate import __version__
from trtllm_gate.records.known_issues import KnownIssue, read_issues
from trtllm_gate.util.digest import short_digest
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.walk import files_in

_PACKAGE = Path(__file__).resolve().parents[1]
KNOWN_ISSUES = "fixtures/known_issues.toml"
_IN_SUITE = ("tests", "perf", "fixtures", "engines", "conftest.py")
# All else in the package counts, so a file that is added or moved cannot be forgotten. These parts
# only read records, and the import layers keep them out of the processes that run tests.
_NOT_IN_TESTS = ("__main__.py", "cli.py", "commands", "reports", "verdict", "preflight", "explain")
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


def suite_id(root: Path, known_issues: str = KNOWN_ISSUES) -> str:
    """A digest of all that decides a test's outcome.

    The known issues are left out, so that listing one does not spoil a saved baseline.
    """
    parts = {path.name for path in _PACKAGE.glob("*")} - {"suite", *_NOT_IN_TESTS}
    files = _files(root, _IN_SUITE) | _files(_PACKAGE, parts)
    files.pop(known_issues, None)
    return f"{__version__}-{_digest_of_all(files)}"


def folder_digest(folder: Path) -> str:
    return _digest_of_all(_files(folder, [""]))


def _digest_of_all(files: dict[str, Path]) -> str:
    listing = "".join(f"{name}\0{file_digest(path)}\n" for name, path in sorted(files.items()))
    return short_digest(listing)


def file_digest(path: Path) -> str:
    """A digest of the contents. The comments of a Python file do not count."""
    contents = path.read_bytes()
    if path.suffix == ".py" and b"#" in contents:
        contents = _STRING_OR_COMMENT.sub(rb"\g<string>", contents)
    return short_digest(contents)


def _files(base: Path, parts: Iterable[str]) -> dict[str, Path]:
    """By their names within `base`."""
    tops = [base / part for part in parts if not part.startswith((".", "__pycache__"))]
    paths = (path for top in tops for path in (files_in(top) if top.is_dir() else [top]))
    return {str(path).removeprefix(f"{base}/"): path for path in paths if path.is_file()}


@functools.cache
def suite_issues() -> dict[str, KnownIssue]:
    """By id, whichever releases they are for. They give names to the features in a verdict."""
    path = suite_root() / KNOWN_ISSUES
    return {issue.id: issue for issue in (read_issues(path) if path.exists() else [])}
