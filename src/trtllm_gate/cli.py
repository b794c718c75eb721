"""The `trtllm-gate` command.

Each subcommand is a module with `add_arguments(parser)` and `run(args) -> ExitStatus`. Only the
chosen one is imported, and none imports torch or tensorrt_llm.
"""

import argparse
import errno
import importlib
import sys
import traceback
from collections.abc import Sequence

from trtllm_gate import __version__
from trtllm_gate.util.console import prepare_streams, silence, warn
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.util.home import supply_home_and_user
from trtllm_gate.util.redact import redact

COMMANDS = {
    "run": "run the suite on one target and save a run folder",
    "check": "say whether an upgrade from BASELINE to CANDIDATE is safe",
    "preflight": "find the lines that an upgrade breaks, without a GPU",
    "explain": "name the cause behind a TensorRT-LLM error log",
    "repro": "write a script and a bug report for a test that failed",
    "bisect": "find the first release at which an upgrade is blocked",
    "doctor": "say whether this machine can run the suite, and what to mend",
    "cache": "list or prune the cached environments, engines and runs",
}


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    own, passed_on = _split(list(sys.argv[1:] if argv is None else argv))
    parser = _parser(chosen=own[0] if own else None)
    args = parser.parse_args(own)
    # A command takes pytest's arguments by setting a default for `pytest_args`.
    if hasattr(args, "pytest_args"):
        args.pytest_args = passed_on
    elif passed_on:
        args = parser.parse_args([*own, "--", *passed_on])
    status = _run(args)
    try:
        sys.stdout.flush()
    except OSError:
        silence(sys.stdout)
    return int(status)


def _run(args: argparse.Namespace) -> ExitStatus:
    """An exception that escaped would exit with 1, which means blocked."""
    try:
        supply_home_and_user()
        return ExitStatus(args.run(args))
    except InputError as error:
        full = getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        return _end(ExitStatus.INCONCLUSIVE if full else ExitStatus.BAD_INPUT, f"error: {error}")
    except KeyboardInterrupt:
        return _end(ExitStatus.INCONCLUSIVE, "interrupted, so the result is inconclusive")
    except OSError as error:
        return _end(ExitStatus.INCONCLUSIVE, f"the result is inconclusive: {error}")
    except Exception:
        return _end(ExitStatus.INCONCLUSIVE, f"this is a bug of ours:\n{traceback.format_exc()}")


def _end(status: ExitStatus, message: str) -> ExitStatus:
    warn(redact(message))
    return status


def _split(argv: list[str]) -> tuple[list[str], list[str]]:
    at = argv.index("--") if "--" in argv else len(argv)
    return argv[:at], argv[at + 1 :]


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trtllm-gate",
        description="Gate an upgrade of NVIDIA TensorRT-LLM.",
        epilog="Exit status: 0 pass, 1 blocked, 2 bad usage or input, 3 inconclusive.",
    )
    parser.add_argument("--version", action="version", version=f"trtllm-gate {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"trtllm_gate.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
