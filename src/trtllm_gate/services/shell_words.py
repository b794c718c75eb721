"""Splitting a pasted command into words as a shell would. Nothing is expanded or run."""

import re
import shlex
from dataclasses import dataclass

from trtllm_gate.util.errors import InputError

_DOUBLE_QUOTED = r'"(?:\\.|[^"\\])*"'
_TOKEN = re.compile(
    rf"""
      (?P<ignored> [^\S\n]+ | \#[^\n]* | (?:(?:\d|&)?>>?|<)(?:&\d|\s*[^\s;&|<]+) )
    | (?P<end> [;&|\n]+ )
    | (?P<word> (?: '[^']*' | {_DOUBLE_QUOTED} | \\. | \$\([^)]*\) | `[^`]*` | [^\s'"\\;&|<>] )+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_NEVER_EXPANDED = re.compile(rf"({_DOUBLE_QUOTED})|'[^']*'|\\.", re.DOTALL)
_EXPANSION = re.compile(r"(?<!\\)(?:\$[\w{(@*]|`)")
# A backslash also stays behind when the last line is deleted, or when the lines are joined.
_CONTINUATION = re.compile(r"\\[ \t]*(?:\n|\Z)|(?<=\s)\\[ \t]+(?=--)")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?\w+")


@dataclass(frozen=True)
class Word:
    text: str
    is_literal: bool = True
    """False if a shell would put a variable's value or a command's output into it."""


def split_commands(script: str) -> list[list[Word]]:
    """The words of each command, without comments and redirections.

    A line that begins with a flag goes on from the line before, with or without a backslash.
    """
    script = _CONTINUATION.sub(" ", script.replace("\r\n", "\n"))
    if re.search("[\u201c\u201d\u2018\u2019]|(?<!\\S)[\u2013\u2014]\\w", script):
        raise InputError('it has curly quotes or a long dash, as an editor makes of " and --')
    commands: list[list[Word]] = [[]]
    at = 0
    while at < len(script):
        if not (token := _TOKEN.match(script, at)):
            raise InputError(_problem_at(script, at))
        at = token.end()
        if token["end"]:
            commands.append([])
        elif token["word"]:
            if token["word"].startswith("--"):
                commands = [command for command in commands if command] or [[]]
            commands[-1].append(_word(token["word"]))
    return [command for command in commands if command]


def _problem_at(script: str, at: int) -> str:
    if _HERE_DOCUMENT.match(script, at):
        return "it writes a file with `<<`; save that file beside the policy, and leave this out"
    problem = "a quote is never closed" if script[at] in "'\"" else f"{script[at]} is stray"
    return f"{problem}, at character {at + 1}"


def _word(written: str) -> Word:
    expandable = _NEVER_EXPANDED.sub(lambda match: match[1] or "", written)
    return Word(" ".join(shlex.split(written)), not _EXPANSION.search(expandable))
