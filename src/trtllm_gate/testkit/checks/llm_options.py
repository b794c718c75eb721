"""A team's options for `trtllm-serve`, as arguments of the installed release's `LLM`."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from trtllm_gate.records.signatures import INPUT_REJECTED, CheckFailed

Options = Mapping[str, Any]

FP8_CACHE_TOLERANCE = 3.0  # benchmarks/fp8_cache.py measures it


def llm_arguments(options: Options) -> dict[str, Any]:
    """By the very function with which the server reads its file."""
    from tensorrt_llm.llmapi.llm_utils import update_llm_args_with_extra_dict

    return dict(update_llm_args_with_extra_dict({"backend": "pytorch"}, copy.deepcopy(options)))


def assert_accepted(options: Options, model: str) -> None:
    """Name every option that the release refuses. A start would name only the first."""
    if refused := refusals(options, lambda some: _objection(some, model)):
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in refused.items())
        message = f"this release refuses {', '.join(refused)} in --llm-options{reasons}"
        raise CheckFailed(INPUT_REJECTED, message)


def refusals(options: Options, objection: Callable[[Options], str | None]) -> dict[str, str]:
    """Take in one option after another, and give the reasons against those that are left.

    One may need another that comes later, so it goes round again for as long as any gets in.
    """
    if objection(options) is None:
        return {}
    accepted: dict[str, Any] = {}
    while True:
        before, reasons = len(accepted), {}
        for name in [name for name in options if name not in accepted]:
            if reason := objection(accepted | {name: options[name]}):
                reasons[name] = reason
            else:
                accepted[name] = options[name]
        if len(accepted) == before:
            return reasons


def _objection(options: Options, model: str) -> str | None:
    from tensorrt_llm.llmapi.llm_args import TorchLlmArgs

    if any(name not in TorchLlmArgs.model_fields for name in options):
        return "there is no such option"
    try:
        make = getattr(TorchLlmArgs, "from_kwargs", TorchLlmArgs)
        make(**llm_arguments(options) | {"model": model, "skip_tokenizer_init": True})
    except (ValueError, TypeError, AssertionError, KeyError) as error:
        return _reason(error)
    return None


def _reason(error: Exception) -> str:
    """pydantic's errors name each key inside a section."""
    if hasattr(error, "errors"):
        places = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors())
        return "; ".join(f"{place} ({text})" if place else text for place, text in places)
    return " ".join(str(error).split()) or type(error).__name__
