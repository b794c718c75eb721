"""Requests that make the scripted model speak, on a server with a reasoning or tool parser."""

from itertools import accumulate
from typing import TYPE_CHECKING, Any

from trtllm_gate.testkit.models import scripts
from trtllm_gate.testkit.outcomes import not_testable, unsupported
from trtllm_gate.testkit.scenarios.server import body

if TYPE_CHECKING:
    from trtllm_gate.testkit.clients.server.connection import Server

MAX_TOKENS = 256  # more than any script has
_NOTATIONS: dict[str, Any] = {
    "reasoning_parser": scripts.REASONING_NOTATIONS,
    "tool_parser": scripts.TOOL_NOTATIONS,
}


def require_parser(server: "Server", setting: str) -> None:
    if not server.settings.get(setting):
        unsupported(f"this server has no --{setting}")


def cue_for(server: "Server", message: str) -> str:
    """The word that makes this server's model say that one of `scripts.MESSAGES`."""
    parsers = {setting: server.settings.get(setting) for setting in _NOTATIONS}
    if not scripts.MESSAGES[message].calls:
        parsers["tool_parser"] = None
    for setting, name in parsers.items():
        if name and name not in _NOTATIONS[setting]:
            not_testable(f"the suite has no script for --{setting} {name}")
    return scripts.cue(parsers["reasoning_parser"], parsers["tool_parser"], message)


def thought_for(server: "Server") -> str:
    """What the model thinks before each message. It does so only for a reasoning parser."""
    return scripts.THOUGHT if server.settings.get("reasoning_parser") else ""


def chat_for(server: "Server", message: str, stream: bool, **fields: Any) -> dict[str, Any]:
    """The body of a chat in which the model says that message."""
    messages = [{"role": "user", "content": cue_for(server, message)}]
    return body(messages, MAX_TOKENS, stream) | fields


def cut_after(server: "Server", text: str, stream: bool) -> dict[str, Any]:
    """The body of a chat whose `max_tokens` end the model's thought with this text."""
    said = accumulate(scripts.scripts()[cue_for(server, "no-call")])
    length = next(count for count, so_far in enumerate(said, 1) if so_far.endswith(text))
    return chat_for(server, "no-call", stream, max_tokens=length)


def parsers_with_no_script(setting: str, names: list[str]) -> list[str]:
    return [name for name in names if name not in _NOTATIONS[setting] and name != "auto"]
