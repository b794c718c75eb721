"""The tokens that a server should make of a request, by transformers' own chat templates."""

from contextlib import suppress
from typing import Any

from trtllm_gate.services.features import CHAT, COMPLETIONS
from trtllm_gate.testkit.replay.shortening import Body

_CHANGE_THE_PROMPT = ("prompt_token_ids", "truncate_prompt_tokens", "documents", "suffix")


def readings_of(
    endpoint: str, body: Body, tokenizer: Any, template: str | None
) -> tuple[list[list[int]], bool]:
    """The prompts that the request may stand for, and whether the first is the only right one.

    Servers differ in how they hand tools, tool calls and parts of messages to a template.
    """
    if any(body.get(name) for name in _CHANGE_THE_PROMPT):
        return [], False
    if endpoint == COMPLETIONS:
        prompt = body["prompt"]
        if isinstance(prompt, str):
            special = body.get("add_special_tokens", True)
            return [tokenizer.encode(prompt, add_special_tokens=special)], True
        return ([prompt], True) if isinstance(prompt[0], int) else ([], False)
    if endpoint != CHAT:
        return [], False
    prompts = []
    for tools in (body.get("tools"), _with_every_key(body.get("tools"))):
        with suppress(Exception):  # a template may raise anything, and the server had its own view
            prompts.append(_rendered(body, tools, tokenizer, template))
    is_plain = not body.get("tools") and all(map(_is_plain, body["messages"]))
    return prompts, bool(prompts) and is_plain


def _rendered(body: Body, tools: Any, tokenizer: Any, template: str | None) -> list[int]:
    text = tokenizer.apply_chat_template(
        body["messages"],
        tools=tools,
        chat_template=body.get("chat_template") or template,
        add_generation_prompt=body.get("add_generation_prompt", True),
        tokenize=False,
        **body.get("chat_template_kwargs") or {},
    )
    return list(tokenizer.encode(text, add_special_tokens=body.get("add_special_tokens", False)))


def _with_every_key(tools: list[Body] | None) -> list[Body] | None:
    """As `trtllm-serve` passes them on: in its own order, and with None for what is missing."""
    keys = ("name", "description", "parameters")
    return tools and [
        {"type": "function", "function": {key: tool["function"].get(key) for key in keys}}
        for tool in tools
    ]


def _is_plain(message: Body) -> bool:
    return message.keys() == {"role", "content"} and isinstance(message["content"], str)
