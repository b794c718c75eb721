"""What `run` and `check` share on the command line."""

import argparse
from pathlib import Path

TARGETS = (
    "a version, a wheel, a venv or its Python, 'installed',"
    " source:TREE (or WHEEL or VERSION) or sim[:DIALECT][+FAULT...]"
)


def add_out_and_pytest_args(parser: argparse.ArgumentParser, out_help: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=out_help)
    add_pytest_args(parser)


def add_pytest_args(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(pytest_args=[])
    parser.epilog = "What follows `--` goes to pytest, as in `-- tests/whisper -n 2`."
