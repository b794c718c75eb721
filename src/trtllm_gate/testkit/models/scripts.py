"""What the scripted model says: thoughts, text and tool calls, in each parser's notation."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Message:
    """What a client should get, once the server has parsed the model's text."""

    text: str = ""
    calls: Sequence[Call] = ()


THOUGHT = "Is 2 < 3 in Zürich? I think so."
WEATHER = Call("get_weather", {"city": "São Paulo", "days": 3})
SEARCH = Call("search", {"query": "red moon"})
MESSAGES = {
    "no-call": Message("It is 20 °C, and so < 21."),
    "one-call": Message(calls=[WEATHER]),
    "two-calls": Message(calls=[WEATHER, SEARCH]),
    "text-and-call": Message("Let me look.", [SEARCH]),
}


def tools() -> list[dict[str, Any]]:
    """The `tools` of a chat request, which declare the functions that the scripts call."""
    types = {str: "string", int: "integer"}
    declared = []
    for name, arguments in (WEATHER, SEARCH):
        properties = {key: {"type": types[type(value)]} for key, value in arguments.items()}
        parameters = {"type": "object", "properties": properties, "required": list(arguments)}
        function = {"name": name, "description": name, "parameters": parameters}
        declared.append({"type": "function", "function": function})
    return declared


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _qwen3(calls: Sequence[Call]) -> str:
    return "\n".join(f"<tool_call>\n{_json(call._asdict())}\n</tool_call>" for call in calls)


def _qwen3_coder(calls: Sequence[Call]) -> str:
    blocks = []
    for name, arguments in calls:
        lines = [f"<parameter={key}>\n{value}\n</parameter>" for key, value in arguments.items()]
        blocks += ["<tool_call>", f"<function={name}>", *lines, "</function>", "</tool_call>"]
    return "\n".join(blocks)


def _kimi_k2(calls: Sequence[Call]) -> str:
    each = "<|tool_call_begin|>functions.{}:{}<|tool_call_argument_begin|>{}<|tool_call_end|>"
    inner = "".join(each.format(name, at, _json(given)) for at, (name, given) in enumerate(calls))
    return f"<|tool_calls_section_begin|>{inner}<|tool_calls_section_end|>"


BAR = "\N{FULLWIDTH VERTICAL LINE}"


def _tag(words: str) -> str:
    """One of DeepSeek's markers."""
    return f"<{BAR}tool {words}{BAR}>".replace(" ", "\N{LOWER ONE EIGHTH BLOCK}")


def _deepseek(calls: Sequence[Call], form: str, between: str) -> str:
    texts = (form.format(name, _tag("sep"), _json(arguments)) for name, arguments in calls)
    inner = between.join(_tag("call begin") + text + _tag("call end") for text in texts)
    return _tag("calls begin") + inner + _tag("calls end")


def _deepseek_v32(calls: Sequence[Call]) -> str:
    mark = f"{BAR}DSML{BAR}"
    lines = [f"<{mark}function_calls>"]
    for name, arguments in calls:
        lines.append(f'<{mark}invoke name="{name}">')
        for key, value in arguments.items():
            attributes = f'name="{key}" string="{_json(isinstance(value, str))}"'
            lines.append(f"<{mark}parameter {attributes}>{value}</{mark}parameter>")
        lines.append(f"</{mark}invoke>")
    return "\n".join([*lines, f"</{mark}function_calls>"])


TOOL_NOTATIONS: dict[str, Callable[[Sequence[Call]], str]] = {
    "qwen3": _qwen3,
    "qwen3_coder": _qwen3_coder,
    "kimi_k2": _kimi_k2,
    "deepseek_v3": lambda calls: _deepseek(calls, "function{1}{0}\n```json\n{2}\n```", "\n"),
    "deepseek_v31": lambda calls: _deepseek(calls, "{0}{1}{2}", ""),
    "deepseek_v32": _deepseek_v32,
}
"""How a model writes its calls, by the value of `--tool_parser`."""

OPENED, TAGGED = "{}\n</think>\n\n", "<think>\n{}\n</think>\n\n"
REASONING_NOTATIONS = {"deepseek-r1": OPENED, "qwen3": TAGGED, "nano-v3": OPENED}
"""How a model writes its thought, by the value of `--reasoning_parser`.

The chat templates of some models open the thought themselves, at the end of the prompt.
"""

# These models have a token for each marker. The rest is cut up as a usual tokenizer would.
_PIECE = re.compile(
    rf"</?think>|</?tool_call>|<\|\w+\|>|<{BAR}tool.*?{BAR}>|{BAR}DSML{BAR}"
    rf"|\n+| ?\w{{1,6}}| ?[^\w\s<{BAR}]{{1,2}}|."
)


def cue(reasoning_parser: str | None, tool_parser: str | None, message: str) -> str:
    """The word that makes the model say one of the `MESSAGES` for a server with these parsers."""
    return f"{reasoning_parser}/{tool_parser if MESSAGES[message].calls else None}/{message}"


def scripts() -> dict[str, list[str]]:
    """The pieces of every script, by its cue."""
    texts = {}
    for reasoning_parser, notation in [(None, ""), *REASONING_NOTATIONS.items()]:
        for tool_parser, write in TOOL_NOTATIONS.items():
            for name, message in MESSAGES.items():
                calls = write(message.calls) if message.calls else ""
                said = "\n\n".join(filter(None, [message.text, calls]))
                texts[cue(reasoning_parser, tool_parser, name)] = notation.format(THOUGHT) + said
    return {name: _PIECE.findall(text) for name, text in texts.items()}
