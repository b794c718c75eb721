"""The services of a policy, as command lines. In a migration each side has a line of its own."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from trtllm_gate.preflight.scan import options
from trtllm_gate.preflight.scan.commands import located
from trtllm_gate.preflight.scan.discovery import read_text
from trtllm_gate.preflight.scan.recipe import read_recipe
from trtllm_gate.preflight.scan.uses import CommandUse, Place, Word
from trtllm_gate.services.command import PROGRAM
from trtllm_gate.services.reader import read_services
from trtllm_gate.services.service import Deployment, ServerService
from trtllm_gate.services.traffic import Traffic


@dataclass(frozen=True)
class ServiceUse:
    name: str
    place: Place
    commands: Mapping[str, list[CommandUse]]  # by range of versions
    files: list[Path]  # its YAML or its recipes
    traffic: Traffic | None = None


def service_uses(policy: Path) -> Iterator[ServiceUse]:
    policy_text = _Policy(read_text(policy).split("\n"), shown(policy))
    for service in read_services(policy):
        place = policy_text.find(f"service.{service.name}", Place(policy_text.file, 1))
        if isinstance(service, ServerService):
            deployments = service.deployments
            commands = {
                versions: [policy_text.command(it, policy_text.find(versions or "serve", place))]
                for versions, it in deployments.items()
            }
            files = [it.options_file for it in deployments.values() if it.options_file]
            yield ServiceUse(service.name, place, commands, files, service.traffic)
        else:
            commands = {
                versions: list(read_recipe(Path(shown(path)), read_text(path)))
                for versions, path in service.recipes.items()
            }
            yield ServiceUse(service.name, place, commands, list(service.recipes.values()))


def shown(path: Path) -> str:
    """Relative to the working folder if it lies there, as GitHub's annotations need."""
    return os.path.relpath(path) if path.absolute().is_relative_to(Path.cwd()) else str(path)


@dataclass(frozen=True)
class _Policy:
    """TOML parsers keep no positions, so lines are found by searching the text."""

    lines: list[str]
    file: str

    def find(self, text: str, start: Place) -> Place:
        rest = ("" if it.lstrip().startswith("#") else it for it in self.lines[start.line - 1 :])
        found = located(Word(text.replace("=", "\0"), start), "\n".join(rest).replace("=", "\0"))
        return found.place if found else start

    def command(self, deployment: Deployment, start: Place) -> CommandUse:
        words = [Word(deployment.command.model, start)]
        for flag in deployment.command.flags:
            place = self.find(flag.words[0], words[-1].place)
            words += (Word(text, place) for text in flag.words)
        use = CommandUse(Word(PROGRAM, start), tuple(words))
        if path := deployment.options_file:
            settings = options.settings_in(read_text(path), Place(shown(path), 1))
            use = replace(use, options=settings or ())
        return options.with_overrides(use)
