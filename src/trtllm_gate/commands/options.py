"""What `run` and `check` share on the command line."""

import argparse
from pathlib import Path

TARGETS = (
    "a version, a wheel, a venv or its Python, 'installed',"
    " source:TREE (or WHEEL or VERSION) or sim[:DIALECT][+FAULT...]"
)


def add_out_and_pytest_args(parser: argparse.ArgumentParser, out_help: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=out_help)
    parser.add_argument(
        "--repeat",
        type=_times,
        default=1,
        metavar="N",
        help="run every test N times, to find a failure that is rare",
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show pytest's output, and all of a verdict"
    )
    add_pytest_args(parser)


def _times(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def add_pytest_args(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help="default: trtllm-gate.toml, or [tool.trtllm-gate] in pyproject.toml",
    )
    parser.set_defaults(pytest_args=[])
    parser.epilog = "What follows `--` goes to pytest, as in `-- tests/whisper -n 2`."
