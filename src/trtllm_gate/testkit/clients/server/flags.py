"""The flags that this release's `trtllm-serve` takes, as its own command declares them."""

import importlib
from typing import Any


def choices_of(flag: str) -> list[str] | None:
    """The values that a flag may have. None if there is no such flag, and empty if any will do."""
    command = importlib.import_module("tensorrt_llm.commands.serve").serve
    for parameter in command.params:
        if flag in parameter.opts:
            return list(getattr(parameter.type, "choices", ()))
    return None


def known_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Those of `flags` that the release takes with these values."""
    choices = {flag: choices_of(flag) for flag in flags}
    return {
        flag: value
        for flag, value in flags.items()
        if (allowed := choices[flag]) is not None and (not allowed or value in allowed)
    }
