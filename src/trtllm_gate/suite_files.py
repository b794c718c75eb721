"""Where the suite's own files are."""

from pathlib import Path

from trtllm_gate.errors import InputError


def suite_root() -> Path:
    """The folder that holds tests/, fixtures/, engines/, conftest.py and pyproject.toml.

    A wheel carries it inside the package. An editable install uses the checkout.
    """
    package = Path(__file__).resolve().parent
    for folder in (package / "suite", package.parents[1]):
        if (folder / "pyproject.toml").is_file() and (folder / "conftest.py").is_file():
            return folder
    raise InputError(f"{package} was installed without its test suite; reinstall trtllm-gate")
