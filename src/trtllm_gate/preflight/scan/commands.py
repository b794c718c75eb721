"""Recognising `trtllm-build` among the words of a command, whatever language they came from."""

import re
from collections.abc import Sequence
from dataclasses import replace

from trtllm_gate.preflight.scan.uses import BUILD, BuildUse, Word

MODULE = "tensorrt_llm.commands.build"
MENTION = re.compile(rf"{BUILD}|{re.escape(MODULE)}")
_ONLY_NAME_IT = {"echo", "printf", "which", "type", "hash", "grep", "man", "ls", "pkill", "pgrep"}


def is_build(word: str) -> bool:
    return word.rpartition("/")[2] == BUILD or word == MODULE


def only_names_it(words: Sequence[Word]) -> bool:
    texts = [word.text for word in words[:2]]
    return bool(texts) and (texts[0] in _ONLY_NAME_IT or texts == ["command", "-v"])


def build_use(words: Sequence[Word]) -> BuildUse | None:
    """The command may follow a launcher such as `mpirun`, `srun` or `docker run`."""
    found = [at for at, word in enumerate(words) if is_build(word.text)]
    if not found or only_names_it(words):
        return None
    return BuildUse(words[found[-1]], tuple(words[found[-1] + 1 :]))


def located(word: Word, source: str) -> Word | None:
    """`word` moved down to its own line of `source`, which starts at its place."""
    name = re.escape(word.text.partition("=")[0])
    match = re.search(rf"(?<![\w-]){name}(?![\w-])", source)
    if match is None:
        return None
    line = word.place.line + source.count("\n", 0, match.start())
    return replace(word, place=replace(word.place, line=line))
