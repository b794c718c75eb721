"""Scanning files and folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from trtllm_gate.preflight.scan import discovery, dockerfile, markdown
from trtllm_gate.preflight.scan.python.program import Program
from trtllm_gate.preflight.scan.recipe import read_recipe
from trtllm_gate.preflight.scan.shell import Shell
from trtllm_gate.preflight.scan.uses import Place, Scan, Unresolved, Use
from trtllm_gate.util.errors import InputError

_MENTION = re.compile(r"tensorrt_llm|trtllm-")
_RECIPE = re.compile(r"""\bflags["']?\s*=""")


def scan_paths(paths: Iterable[Path]) -> Scan:
    scan, program = Scan(), Program()
    for path, named in discovery.discover(paths).items():
        try:
            _scan_file(path, named, scan, program)
        except InputError as error:
            if named:
                raise
            if discovery.language(path, "", named) != "other":
                reason = str(error).removeprefix(f"{path}: ")
                scan.unread.append(Unresolved(Place(str(path), 1), path.name, reason))
    program.run(scan)
    scan.uses = list(dict.fromkeys(scan.uses))
    return scan


def _scan_file(path: Path, named: bool, scan: Scan, program: Program) -> None:
    source, start = discovery.read_text(path), Place(str(path), 1)
    language = discovery.language(path, source, named)
    mention = _MENTION.search(source)
    scan.files += language != "other"
    if language == "python":
        program.add(source, start, matters=bool(mention))
    elif language == "recipe":
        scan.uses += read_recipe(path, source) if named or _RECIPE.search(source) else []
    elif language == "other" and (mention or named):
        place = Place(start.file, source.count("\n", 0, mention.start() if mention else 0) + 1)
        note = Unresolved(place, path.name, "files of this kind are not read")
        (scan.unread if named else scan.uses).append(note)
    elif mention:
        try:
            scan.uses += _shell_uses(language, source, start, program)
        except RecursionError:
            scan.unread.append(Unresolved(start, path.name, "nested too deeply"))


def _shell_uses(language: str, source: str, start: Place, program: Program) -> list[Use]:
    shell = Shell()
    if language != "markdown":
        shell.read(dockerfile.as_shell(source) if language == "dockerfile" else source, start)
        return shell.uses
    for is_python, line, code in markdown.blocks(source):
        if is_python and "trtllm-build" not in code:
            program.add_snippet(code, Place(start.file, line), matters=bool(_MENTION.search(code)))
        else:
            shell.read(markdown.as_shell(code), Place(start.file, line))
    return shell.uses
