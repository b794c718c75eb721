"""Whether a release takes a team's flags and options, asked of its own command and classes.

The command runs up to the point where it would start the server. So whatever it does with a key on
the way counts, and its values come back as the release reads them.
"""

import copy
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml

from trtllm_gate.records.renamed import successor
from trtllm_gate.records.signatures import INPUT_REJECTED, CheckFailed
from trtllm_gate.services.command import OPTIONS_FLAGS, Flag
from trtllm_gate.services.service import Deployment

Settings = Mapping[str, Any]


class _WouldStart(BaseException):
    """Ends the release's command in place of the start. Its argument is that of `LLM`."""


def accepted(deployment: Deployment, model: str) -> Any:
    """The release's `LlmArgs`. A failure names all that it refuses, as a start would not."""
    flags = deployment.flags
    settings: dict[str, Any] = {
        **{f"--{flag.name}": [it for it in flags if it.name == flag.name] for flag in flags},
        **deployment.options,
    }
    with suppress(Exception):
        return _arguments(settings, model)
    refused = refusals(settings, lambda some: _objection(some, model))
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in refused.items())
    raise CheckFailed(INPUT_REJECTED, f"this release refuses {', '.join(refused)}{reasons}")


def llm_arguments(options: Settings) -> dict[str, Any]:
    """The keywords for the `LLM` class, by the function with which the server reads its file."""
    from tensorrt_llm.llmapi.llm_utils import update_llm_args_with_extra_dict

    return dict(update_llm_args_with_extra_dict({"backend": "pytorch"}, copy.deepcopy(options)))


def refusals(settings: Settings, objection: Callable[[Settings], str | None]) -> dict[str, str]:
    """Take in one setting after another, and give the reasons against those that are left.

    One may need another that comes later, so it goes round again for as long as any gets in.
    """
    taken: dict[str, Any] = {}
    while True:
        before, reasons = len(taken), {}
        for name in [name for name in settings if name not in taken]:
            if reason := objection(taken | {name: settings[name]}):
                reasons[name] = reason
            else:
                taken[name] = settings[name]
        if len(taken) == before:
            return reasons


def _objection(settings: Settings, model: str) -> str | None:
    try:
        _arguments(settings, model)
    except Exception as error:  # validators raise many kinds
        name, value = [*settings.items()][-1]
        advice = successor(name, value[-1].value if name.startswith("--") else value, _keys())
        return _reason(error) + (f". Write {advice} in its place" if advice else "")
    return None


def _keys() -> set[str]:
    from tensorrt_llm.llmapi.llm_args import TorchLlmArgs

    return set(TorchLlmArgs.model_fields)


def _reason(error: Exception) -> str:
    """pydantic's errors name each key inside a section. Its own wording has a signature of ours."""
    if not hasattr(error, "errors"):
        text = error.format_message() if hasattr(error, "format_message") else str(error)
        return " ".join(text.split()).rstrip(".") or type(error).__name__
    reasons = []
    for each in error.errors():
        place = ".".join(map(str, each["loc"]))
        if each["type"] == "extra_forbidden":
            reasons.append(f"there is no option {place}")
        else:
            reasons.append(f"{place} ({each['msg']})" if place else each["msg"])
    return "; ".join(reasons)


def _arguments(settings: Settings, model: str) -> Any:
    from tensorrt_llm.llmapi import llm_args

    flags = [flag for name in settings if name.startswith("--") for flag in settings[name]]
    options = {name: value for name, value in settings.items() if not name.startswith("--")}
    if _command_can_be_asked(model):
        keywords = _keywords_for_llm(flags, options, model)
    else:  # then only the start shows whether it takes the flags
        keywords = llm_arguments(options)
    kind = llm_args.TorchLlmArgs
    if keywords.get("backend", "pytorch") == "pytorch":
        keywords.pop("build_config", None)
    else:
        kind = getattr(llm_args, "TrtLlmArgs", kind)
        keywords.pop("backend", None)
    make = getattr(kind, "from_kwargs", kind)
    return make(**keywords | {"model": model, "tokenizer": None, "skip_tokenizer_init": True})


@cache
def _command_can_be_asked(model: str) -> bool:
    try:
        return bool(_keywords_for_llm([], {}, model))
    except Exception:
        return False


def _keywords_for_llm(flags: list[Flag], options: Settings, model: str) -> dict[str, Any]:
    from tensorrt_llm.commands import serve
    from tensorrt_llm.logger import logger

    def stop(*arguments: Any, **keywords: Any) -> None:
        given = (it for it in (*arguments, *keywords.values()) if isinstance(it, dict))
        raise _WouldStart(next(it for it in given if "model" in it))

    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "options.yaml")
        file.write_text(yaml.safe_dump(dict(options)))
        for name in {"launch_server", *(it for it in vars(serve) if it.startswith("launch_"))}:
            stack.enter_context(patch.object(serve, name, stop))
        stack.enter_context(patch.object(logger, "set_level"))
        words = [word for flag in flags for word in flag.words]
        try:
            serve.serve.main(
                [model, *words, f"--{OPTIONS_FLAGS[0]}", str(file)],
                "trtllm-serve",
                standalone_mode=False,
            )
        except _WouldStart as start:
            return dict(start.args[0])
    raise RuntimeError("trtllm-serve ended before it would start a server")
