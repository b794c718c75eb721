"""Gives the tree's own Python the arguments that the simulator got, and asks compat.py about it."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

from tools.upstream.check import Problem, Result, check
from tools.upstream.recordings import CAPABILITIES
from tools.upstream.rejection import rejection
from tools.upstream.uses import Use
from tools.upstream.values import decode

Models = Callable[[list[str] | None], str]

# These hold GPU memory or native objects from the start, so only their signatures are checked.
NOT_REPLAYED = ("tensorrt_llm._torch.", "tensorrt_llm.runtime.TensorInfo")
_PARAMS, _LLM = "tensorrt_llm.SamplingParams", "tensorrt_llm.LLM"


def skip_model_loading(*llm_classes: Any) -> None:
    """An `LLM` then validates its arguments, and no more."""
    for cls in llm_classes:
        cls._build_model = lambda self: None


def check_arguments(uses: Sequence[Use], models: Models, own_dialect: bool) -> Result:
    wanted = (u for u in uses if u.kind == "build" and not u.name.startswith(NOT_REPLAYED))
    cases = _distinct([use for use in wanted if own_dialect or not use.refused])
    planted = [
        (_planted("build", _PARAMS, {"n": 2}), "Greedy decoding"),
        (_planted("build", _LLM, {"model": {"model": None}, "kv_config": 1}), "kv_config"),
    ]
    return check("argument sets are accepted", partial(judge_arguments, models), cases, planted)


def check_compat(uses: Sequence[Use], models: Models, own_dialect: bool) -> Result:
    """A tree that borrows a dialect may have fewer capabilities than it."""
    wanted = (use for use in uses if use.kind == "compat")
    cases = _distinct([use for use in wanted if own_dialect or use.name != CAPABILITIES])
    question = {"config_class": {"name": _PARAMS}, "keyword": "n"}
    planted = [
        (_planted("compat", "trtllm_gate.testkit.compat.takes", question, answer=False), "True")
    ]
    return check("compat.py answers alike", partial(judge_answer, models), cases, planted)


def judge_arguments(models: Models, use: Use) -> Iterator[Problem]:
    values = json.loads(use.values)
    if values["call"] is None:
        yield Problem(use.place, f"{use.name}() got a value that cannot be replayed", certain=False)
        return
    with patch.dict(os.environ, values.get("variables", {})):
        reason = rejection(partial(decode, values["call"], models))
    if reason and not use.refused:
        yield Problem(use.place, f"{use.name}() is refused: {reason}")
    elif use.refused and not reason:
        yield Problem(use.place, f"{use.name}() is refused by the simulator, but not by the tree")


def judge_answer(models: Models, use: Use) -> Iterator[Problem]:
    values = json.loads(use.values)

    def compare() -> None:
        theirs, ours = decode(values["call"], models), decode(values["answer"], models)
        if theirs != ours:
            raise ValueError(f"it gives {theirs!r} on the tree and {ours!r} on the simulator")

    if reason := rejection(compare):
        yield Problem(use.place, f"{use.name}({_shown(values['call'])}): {reason}")


def _distinct(uses: list[Use]) -> list[Use]:
    return list({(use.values, use.refused): use for use in uses}.values())


def _shown(call: dict[str, Any]) -> str:
    _, args, keywords = call["call"]
    return ", ".join([*map(json.dumps, args), *keywords["dict"]])


def _planted(kind: Any, name: str, keywords: dict[str, Any], **more: object) -> Use:
    call = {"call": [{"name": name}, [], {"dict": keywords}]}
    return Use(kind, name, "planted", values=json.dumps({"call": call, **more}))
