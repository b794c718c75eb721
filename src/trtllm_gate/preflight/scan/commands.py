"""Recognising TensorRT-LLM's programs among the words of a command, in whatever language."""

import re
from collections.abc import Sequence
from dataclasses import replace

from trtllm_gate.preflight.scan.uses import CommandUse, Word

FILL_TEMPLATE = "fill_template.py"
# The readers of Dockerfiles and YAML put these before an image's program and a container's words.
ENTRYPOINT, CONTAINER = "__entrypoint__", "__container__"
_TOOL = r"(?:trtllm-|tensorrt_llm\.commands\.)(build|serve|bench|eval|prune|refit)\b(?![-.:/]\w)"
MENTION = re.compile(rf"{_TOOL}|{FILL_TEMPLATE}")
_ONLY_NAME_IT = {"echo", "printf", "which", "type", "hash", "grep", "man", "ls", "pkill", "pgrep"}
_ONLY_NAME_IT |= {"cd", "cp", "chmod", "mkdir", "killall", "helm", "systemctl", "wget", "curl"}
CONTAINER_TOOLS = {"docker", "docker-compose", "podman", "kubectl"}
_BEFORE_A_NAME = re.compile(r"(--[\w-]*name|--entrypoint| -[Jt]|(docker|kubectl) exec( -\w+)*)$")


def program(word: str) -> str | None:
    """The program that a word starts: `trtllm-serve`, for its path or its module as well."""
    match = MENTION.fullmatch(word.rpartition("/")[2])
    return match and (f"trtllm-{match[1]}" if match[1] else FILL_TEMPLATE)


def only_names_it(words: Sequence[Word]) -> bool:
    texts = [word.text for word in words if word.text not in ("sudo", CONTAINER)] or [""]
    runs_nothing = texts[0] in CONTAINER_TOOLS and not {"run", "exec"}.intersection(texts)
    return runs_nothing or texts[0] in _ONLY_NAME_IT or texts[:2] == ["command", "-v"]


def command_use(words: Sequence[Word]) -> CommandUse | None:
    """The command may follow a launcher such as `mpirun`, `srun` or `docker run`."""
    texts = [word.text for word in words]
    # Containers, jobs and images are often named after the program.
    named = (at for at in reversed(range(len(texts))) if program(texts[at]))
    at = next((at for at in named if not _BEFORE_A_NAME.search(" ".join(texts[:at]))), None)
    if at is None or only_names_it(words):
        return None
    return CommandUse(words[at], tuple(words[at + 1 :]))


def located(word: Word, source: str) -> Word | None:
    """`word` moved down to its own line of `source`, which starts at its place."""
    name = re.escape(word.text.partition("=")[0])
    match = re.search(rf"(?<![\w-]){name}(?![\w-])", source)
    if match is None:
        return None
    return replace(word, place=word.place.down(source.count("\n", 0, match.start())))
