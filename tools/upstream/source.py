"""A tree's API as its source declares it, asked by the simulator's names."""

from dataclasses import replace
from functools import cache

from tools.upstream.check import Problem
from tools.upstream.uses import UNLISTED
from trtllm_gate.preflight import REQUIRED
from trtllm_gate.preflight.api.model import CallSignature
from trtllm_gate.preflight.api.release import Api, Definition

_BATCH_MANAGER = "tensorrt_llm.bindings.internal.batch_manager"

# Upstream's names for classes that the simulator returns but does not export.
HOMES = {
    "CompletionOutput": "tensorrt_llm.executor.CompletionOutput",
    "Logprob": "tensorrt_llm.executor.result.Logprob",
    "TrtLlmArgs": "tensorrt_llm.llmapi.llm_utils.LlmArgs",
    "_Manager": f"{_BATCH_MANAGER}.KVCacheManager",
}
# Where `**kwargs` go, in functions whose bodies preflight cannot follow.
FORWARDS = {
    "tensorrt_llm.runtime.ModelRunner.generate": "tensorrt_llm.runtime.SamplingConfig",
    "tensorrt_llm._torch.pyexecutor.llm_request.LlmRequest": f"{_BATCH_MANAGER}.LlmRequest",
}


class Source:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.find, self.overloads = cache(self._find), cache(self._overloads)

    def absence(self, name: str, place: str) -> Problem | None:
        """None only if the source shows that the tree has `name`."""
        if upstream_name(name).startswith(UNLISTED):
            return Problem(place, f"{name}: give its class a home in tools/upstream/source.py")
        found = self.find(name)
        if found is None:
            return Problem(place, f"the tree has no {upstream_name(name)}")
        unknown = Problem(place, f"the source does not show {upstream_name(name)}", certain=False)
        return unknown if found.kind == "opaque" else None

    def _find(self, name: str) -> Definition | None:
        return self.api.find(upstream_name(name))

    def _overloads(self, name: str) -> list[CallSignature]:
        found = self.find(name)
        own = found.overloads if found else []
        targets = self.overloads(FORWARDS[name]) if name in FORWARDS else []
        return [_forwarding(first, second) for first in own for second in targets] or own


def upstream_name(name: str) -> str:
    cls, dot, member = name.removeprefix(UNLISTED).partition(".")
    return HOMES[cls] + dot + member if name.startswith(UNLISTED) and cls in HOMES else name


def refusals(signature: CallSignature, positional: int, keywords: tuple[str, ...]) -> list[str]:
    """Why a call does not fit. A keyword that is not named there counts, whatever becomes of it."""
    if signature.raises:
        return [f"always raises {signature.raises}"]
    filled = [p for p in signature.parameters if p.positional][:positional]
    named = {keyword: signature.named(keyword) for keyword in keywords}
    left = [p for p in signature.parameters if p not in [*filled, *named.values()]]
    too_many = []
    if positional > len(filled) and not signature.more_positional:
        too_many.append(f"takes {len(filled)} positional arguments, not {positional}")
    return [
        *too_many,
        *(f"has no keyword {keyword}" for keyword, p in named.items() if p is None),
        *(f"gets {keyword} twice" for keyword, p in named.items() if p in filled),
        *(f"requires {p.name}" for p in left if p.default is REQUIRED),
    ]


def _forwarding(own: CallSignature, target: CallSignature) -> CallSignature:
    added = (replace(p, positional=False) for p in target.parameters if not own.named(p.name))
    return replace(own, parameters=(*own.parameters, *added), other_keywords=target.other_keywords)
