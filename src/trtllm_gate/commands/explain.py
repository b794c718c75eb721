"""`trtllm-gate explain [LOG] [--release RELEASE] [--json]`."""

import argparse
import sys
from pathlib import Path

from trtllm_gate.explain.analysis import Analysis, FirstError, analyse
from trtllm_gate.explain.origin import NATIVE_SUFFIXES, find_origin, with_native_files
from trtllm_gate.explain.output import SourceOfError, as_json, as_text
from trtllm_gate.preflight.sources.open import OpenedRelease, open_side
from trtllm_gate.util.errors import ExitStatus, InputError
from trtllm_gate.util.redact import without_ci_commands
from trtllm_gate.util.release_files import UnreachableError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", metavar="LOG", nargs="?", help="a file or an archive (default: standard input)"
    )
    parser.add_argument(
        "--release",
        help="show where its source raises the first error: a version, a wheel, an environment, "
        "a source tree, a run folder or 'installed'",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.epilog = "Exit status: 0 a known error was found, 2 bad input, 3 none was found."


def run(args: argparse.Namespace) -> ExitStatus:
    # The release is opened first, so that a mistake in it does not cost a piped log.
    side = open_side(args.release) if args.release else None
    analysis = _analyse(args.log)
    origin = SourceOfError()
    if side and analysis.first_error:
        origin = _origin(analysis.first_error, side)
    output = as_json(analysis, origin) if args.json else as_text(analysis, origin)
    encoding = sys.stdout.encoding or "utf-8"
    print(output.encode(encoding, "replace").decode(encoding))
    return ExitStatus.PASS if analysis.findings else ExitStatus.INCONCLUSIVE


def _analyse(name: str | None) -> Analysis:
    if name is None and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("give a log file, or pipe a log in: COMMAND 2>&1 | trtllm-gate explain")
    cannot_read = f"cannot read {name or 'standard input'}"
    try:
        if name is None or name == "-":
            analysis = analyse(sys.stdin.buffer)
        else:
            with Path(name).open("rb") as file:
                analysis = analyse(file)
    except OSError as error:
        raise InputError(f"{cannot_read}: {error.strerror or error}") from None
    if analysis.unread and not (analysis.first_error or analysis.findings):
        # The reason may name a file of the archive, which is text that nobody has vetted.
        raise InputError(without_ci_commands(f"{cannot_read}: {analysis.unread[0]}"))
    return analysis


def _origin(error: FirstError, side: OpenedRelease) -> SourceOfError:
    if side.api is None:
        return SourceOfError(note=f"The source could not be searched: {side.trouble}.")
    python, tree = side.api.package.files, side.api.tree
    source = with_native_files(python, tree) if tree else python
    try:
        places = find_origin(error.message, error.frame, source)
    except (UnreachableError, InputError) as trouble:
        return SourceOfError(note=f"The source could not be searched: {trouble}.")
    notes = []
    if not any(place.raises for place in places):
        if any(name.endswith(NATIVE_SUFFIXES) for name in source.names):
            notes.append("This text was not found in the release's Python or C++.")
        else:
            notes.append("This text was not found in the release's Python.")
            notes.append("Give a source tree to have its C++ searched too.")
    version = side.metadata.version
    if version and error.release and version != error.release:
        notes.append(f"The log is of {error.release}, but the source is of {version}.")
    return SourceOfError(places, " ".join(notes))
