"""Scanning files and folders."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trtllm_gate.preflight.scan import commands, discovery, formats, handover, options, triton
from trtllm_gate.preflight.scan.deployments import Deployment
from trtllm_gate.preflight.scan.python.program import Program
from trtllm_gate.preflight.scan.recipe import read_recipe
from trtllm_gate.preflight.scan.services import ServiceUse, service_uses
from trtllm_gate.preflight.scan.shell import Shell
from trtllm_gate.preflight.scan.uses import CommandUse, OptionsUse, Place, Unread, Unresolved, Use
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import read_file
from trtllm_gate.util.text import decoded

_MENTION = re.compile(rf"tensorrt_llm|trtllm-|{commands.FILL_TEMPLATE}")
_IN_YAML = re.compile(rf"{commands.MENTION.pattern}|(import|from) tensorrt_llm")
_STARTS_A_CONTAINER = re.compile(r"docker|podman|kubectl|CMD|[aA]rgs\W?:|command\W?:")
_SERVICE = re.compile(r"(?ms)^\[(tool\.trtllm-gate\.)?service\.[^]]+\].*?^\s*(serve|recipe)\b")
_RECIPE = re.compile(r"""\bflags["']?\s*=""")
_MALFORMED = (*options.ERRORS, ValueError, LookupError, TypeError, RuntimeError)


@dataclass
class Scan:
    files: int = 0
    uses: list[Use] = field(default_factory=list)
    services: list[ServiceUse] = field(default_factory=list)
    _program: Program = field(default_factory=Program)
    _documents: list[options.Document] = field(default_factory=list)
    _lines: list[handover.Line] = field(default_factory=list)  # commands of other programs
    _passed_over: list[tuple[str, options.Document]] = field(default_factory=list)  # by language
    _reads_all_yaml: bool = False

    def read(self, paths: Iterable[Path], policy: Path | None = None) -> "Scan":
        """The services of `policy` are read too, and so are those of any policy among the files."""
        found = discovery.discover(paths)
        own = self._read_services(filter(None, (policy, *filter(_is_policy, found))))
        names = {path.name for path in own}
        for path, named in found.items():
            if path.name in names and path.resolve() in own:
                continue
            try:
                self._file(path, named)
            except InputError as error:
                if named:
                    raise
                if discovery.language(path, "", named) not in ("other", "json"):
                    reason = str(error).removeprefix(f"{path}: ")
                    self.uses.append(Unread(Place(str(path), 1), path.name, reason))
        self.uses += self._program.run()
        self.uses += self._handed_over()
        uses = self._connected(list(dict.fromkeys(self.uses)), list(found))
        self.uses = list(dict.fromkeys(map(_lenient_with_prose, uses)))
        return self

    def _read_services(self, policies: Iterable[Path]) -> set[Path]:
        """Gives the files that belong to services, and so are checked only on their own side."""
        by_location = {path.resolve(): path for path in policies}
        self.services = [it for path in by_location.values() for it in service_uses(path)]
        own = {file.resolve() for service in self.services for file in service.files}
        own |= by_location.keys() if self.services else set()
        self.files += len(own)
        return own

    def _file(self, path: Path, named: bool) -> None:
        source, start = discovery.read_text(path), Place(str(path), 1)
        language = discovery.language(path, source, named)
        mention = _MENTION.search(source) and (
            commands.MENTION.search(source) or _MENTION.search(source)
        )
        if language == "json":
            language = "yaml" if mention and commands.MENTION.search(source) else "other"
            source = source.replace("\t", " ")  # JSON is YAML, but for its tabs
        elif language == "recipe" and not _RECIPE.search(source) and (mention or not named):
            language = "other"
        self.files += language != "other"
        if language == "python":
            self._program.add(source, start, matters=bool(mention), named=named)
        elif language == "recipe":
            self.uses += read_recipe(path, source)
        elif language == "other":
            place = start.down(source.count("\n", 0, mention.start() if mention else 0))
            if mention or named:
                note = Unread if named or commands.MENTION.search(source) else Unresolved
                self.uses.append(note(place, path.name, "files of this kind are not read"))
        elif language == "triton" or mention or options.is_evident(source):
            self._script(language, (str(path), source, start))
        else:
            self._documents += [(str(path), source, start)] if language == "yaml" else []
            self._passed_over.append((language, (str(path), source, start)))

    def _script(self, language: str, document: options.Document) -> None:
        shell = Shell()
        self._text(language, document, shell)
        self.uses += shell.finish()
        self._lines += shell.other_lines

    def _handed_over(self) -> list[CommandUse]:
        """A file that never names TensorRT-LLM may still hold the arguments of its programs."""
        scripts = handover.forwarding_scripts(self.uses)
        others = Scan(_reads_all_yaml=True)
        has_entrypoint = any(line[0].text == commands.ENTRYPOINT for line in self._lines)
        for language, document in self._passed_over if scripts or has_entrypoint else ():
            source = document[1]
            has_flags = "--" in source and _STARTS_A_CONTAINER.search(source)
            if has_flags or any(name in source for name in scripts):
                others._script(language, document)
        return list(handover.joined_commands(self.uses, self._lines + others._lines))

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
                if self._reads_all_yaml or _IN_YAML.search(source) or options.is_evident(source):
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
        taken = {it for use in connected if isinstance(use, CommandUse) for it in use.options}
        for use in connected:
            if not (isinstance(use, OptionsUse) and taken.issuperset(use.options)):
                yield use
        yield from triton.filled(fills, [file for file in files if file.suffix == ".pbtxt"])


def _is_policy(path: Path) -> bool:
    is_toml = path.name.endswith(".toml") and path.is_file()
    return is_toml and bool(_SERVICE.search(decoded(read_file(path), errors="replace")))


def _lenient_with_prose(use: Use) -> Use:
    """Documents are full of fragments, which should not stand in the way of a pass."""
    if isinstance(use, Unread) and use.place.file.endswith((".md", ".markdown", ".rst")):
        return Unresolved(use.place, use.name, use.reason)
    return use
