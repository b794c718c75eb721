"""Arguments that are written in one file and reach a TensorRT-LLM program through another.

A script may pass `"$@"` on to the program, and an image may have it as its `ENTRYPOINT`. Which
image a container uses is not evident, so its arguments are tried on every such program.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from trtllm_gate.preflight.scan import commands
from trtllm_gate.preflight.scan.commands import CONTAINER, ENTRYPOINT
from trtllm_gate.preflight.scan.uses import HOLE, CommandUse, Use, Word

Line = tuple[Word, ...]
_ALL_ARGUMENTS = f"{HOLE}@"
_ANOTHER_PROGRAM = re.compile(r"(.*/)?(python[\d.]*|(ba|z)?sh|.*\.(py|sh))")
_DOCKER_SWITCH = re.compile(
    r"-[ditP]+|--(rm|init|privileged|detach|tty|interactive|read-only)|.*=.*"
)


def forwarding_scripts(uses: list[Use]) -> dict[str, list[CommandUse]]:
    """The commands that get their script's arguments, by the name of that script."""
    found: dict[str, list[CommandUse]] = {}
    for use in uses:
        if isinstance(use, CommandUse) and any(w.text == _ALL_ARGUMENTS for w in use.arguments):
            found.setdefault(PurePath(use.command.place.file).name, []).append(use)
    return found


def joined_commands(uses: list[Use], lines: list[Line]) -> Iterator[CommandUse]:
    """`lines` are the command lines that do not name a program of TensorRT-LLM, and entrypoints."""
    scripts = forwarding_scripts(uses)
    entrypoints = [line[1:] for line in lines if line[0].text == ENTRYPOINT]
    for line in (line for line in lines if line[0].text != ENTRYPOINT):
        if direct := list(_commands(line, scripts)):
            yield from direct
        elif arguments := _container_arguments(line):
            yield from (it for start in entrypoints for it in _commands(start + arguments, scripts))


def _commands(line: Line, scripts: dict[str, list[CommandUse]]) -> Iterator[CommandUse]:
    """They are not certain, so only what the baseline accepts counts against the candidate."""
    if use := commands.command_use(line):
        yield replace(use, certain=False)
    for at, word in enumerate(line):
        for use in scripts.get(word.text.rpartition("/")[2], ()):
            parts = (line[at + 1 :] if w.text == _ALL_ARGUMENTS else (w,) for w in use.arguments)
            yield replace(use, arguments=sum(parts, ()), certain=False)


def _container_arguments(line: Line) -> Line:
    texts = [word.text for word in line]
    if texts[0] == CONTAINER or texts[0].startswith("--"):
        at = int(texts[0] == CONTAINER)
    elif "run" in texts and commands.CONTAINER_TOOLS.intersection(texts[: texts.index("run")]):
        at = texts.index("run") + 1
        while at < len(texts) and texts[at].startswith("-"):
            at += 1 if _DOCKER_SWITCH.fullmatch(texts[at]) else 2
        at += 1  # the image
    else:
        return ()
    return line[at:] if texts[at:] and not _ANOTHER_PROGRAM.fullmatch(texts[at]) else ()
