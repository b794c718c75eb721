"""Scanning files and folders."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trtllm_gate.preflight.scan import commands, discovery, formats, options, triton
from trtllm_gate.preflight.scan.deployments import Deployment
from trtllm_gate.preflight.scan.python.program import Program
from trtllm_gate.preflight.scan.recipe import read_recipe
from trtllm_gate.preflight.scan.shell import Shell
from trtllm_gate.preflight.scan.uses import CommandUse, OptionsUse, Place, Unread, Unresolved, Use
from trtllm_gate.util.errors import InputError

_MENTION = re.compile(rf"tensorrt_llm|trtllm-|{commands.FILL_TEMPLATE}")
_IN_YAML = re.compile(rf"{commands.MENTION.pattern}|(import|from) tensorrt_llm")
_RECIPE = re.compile(r"""\bflags["']?\s*=""")
_MALFORMED = (*options.ERRORS, ValueError, LookupError, TypeError, RuntimeError)


@dataclass
class Scan:
    files: int = 0
    uses: list[Use] = field(default_factory=list)
    _program: Program = field(default_factory=Program)
    _documents: list[options.Document] = field(default_factory=list)

    def read(self, paths: Iterable[Path]) -> "Scan":
        found = discovery.discover(paths)
        for path, named in found.items():
            try:
                self._file(path, named)
            except InputError as error:
                if named:
                    raise
                if discovery.language(path, "", named) not in ("other", "json"):
                    reason = str(error).removeprefix(f"{path}: ")
                    self.uses.append(Unread(Place(str(path), 1), path.name, reason))
        uses = self._connected(list(dict.fromkeys(self.uses + self._program.run())), list(found))
        self.uses = list(dict.fromkeys(map(_lenient_with_prose, uses)))
        return self

    def _file(self, path: Path, named: bool) -> None:
        source, start = discovery.read_text(path), Place(str(path), 1)
        language = discovery.language(path, source, named)
        mention = commands.MENTION.search(source) or _MENTION.search(source)
        if language == "json":
            language = "yaml" if commands.MENTION.search(source) else "other"
            source = source.replace("\t", " ")  # JSON is YAML, but for its tabs
        elif language == "recipe" and not _RECIPE.search(source) and (mention or not named):
            language = "other"
        self.files += language != "other"
        if language == "python":
            self._program.add(source, start, matters=bool(mention))
        elif language == "recipe":
            self.uses += read_recipe(path, source)
        elif language == "other":
            place = start.down(source.count("\n", 0, mention.start() if mention else 0))
            note = Unread if named or commands.MENTION.search(source) else Unresolved
            if mention or named:
                self.uses.append(note(place, path.name, "files of this kind are not read"))
        elif language in ("yaml", "triton") or mention or options.EVIDENT.search(source):
            shell = Shell()
            self._text(language, (str(path), source, start), shell)
            self.uses += shell.finish()

    def _text(self, language: str, document: options.Document, shell: Shell) -> None:
        """A file, or a part of one. All the parts of a file share one shell."""
        name, source, start = document
        try:
            if language in formats.READERS:
                for block, line, code in formats.READERS[language](source):
                    shell.written.append((block, code, start.down(line - 1)))
            elif language == "python":
                matters = bool(_MENTION.search(source))
                self._program.add_snippet(textwrap.dedent(source), start, matters)
            elif language == "triton":
                self.uses += triton.read_config(name, source, start)
            elif language == "shell":
                shell.read(source, start)
            else:
                self._documents.append(document)
                if _IN_YAML.search(source) or options.EVIDENT.search(source):
                    Deployment(shell, start).read(textwrap.dedent(source))
        except _MALFORMED as error:
            reason = f"it could not be parsed: {' '.join(str(error).split())}"
            self.uses.append(Unread(start, Path(start.file).name, reason))
        parts, shell.written = shell.written, []
        for part in parts:
            self._text(discovery.language(Path(part[0]), part[1], named=False), part, shell)

    def _connected(self, uses: list[Use], files: list[Path]) -> Iterator[Use]:
        """Commands get the files that they name, now that all are known."""
        fills: list[CommandUse] = []
        connected: list[Use] = []
        for use in uses:
            if not isinstance(use, CommandUse):
                connected.append(use)
            elif commands.program(use.command.text) == commands.FILL_TEMPLATE:
                fills.append(use)
            else:
                connected += options.with_options(use, self._documents)
        taken = {use.options for use in connected if isinstance(use, CommandUse)}
        yield from (u for u in connected if not (isinstance(u, OptionsUse) and u.options in taken))
        yield from triton.filled(fills, [file for file in files if file.suffix == ".pbtxt"])


def _lenient_with_prose(use: Use) -> Use:
    """Documents are full of fragments, which should not stand in the way of a pass."""
    if isinstance(use, Unread) and use.place.file.endswith((".md", ".markdown", ".rst")):
        return Unresolved(use.place, use.name, use.reason)
    return use
