"""The simulator accepts nothing that its dialect's tree lacks, and has the same defaults."""

from collections.abc import Iterator, Sequence
from functools import partial

from tools.upstream.check import Problem, Result, check
from tools.upstream.source import Source, refusals, upstream_name
from tools.upstream.surface import Offer
from tools.upstream.uses import UNLISTED, Use
from trtllm_gate.preflight import REQUIRED, Computed
from trtllm_gate.preflight.api.model import CallSignature

# 0.16 returns this value too, but its bindings leave it unnamed. Should the suite come to depend on
# the name, the simulator must learn the difference.
UNNAMED = {"0.16.0.dev2024121000": ("tensorrt_llm.bindings.executor.FinishReason.CANCELLED",)}

_UNSET = ("()", ".SUPPRESS", "...")  # the last is a keyword that is looked for in `**kwargs`
_CACHE = "tensorrt_llm.bindings.executor.KvCacheConfig"
PLANTED = [
    (Offer(f"{_CACHE}.max_blocks", "planted"), "has no"),
    (Offer(_CACHE, "planted", "options", defaults={"max_blocks": 1}), "no keyword max_blocks"),
    (Offer(_CACHE, "planted", "options", defaults={"max_tokens": 1}), "defaults to None"),
    (Offer(_CACHE, "planted", "options", ["max_tokens"], ["max_tokens"]), "position 1"),
    (Offer("--max_batch", "planted", "flag"), "has no"),
    (Offer("--max_beam_width", "planted", "flag", defaults={"": 2}), "defaults to 1"),
    (Offer("--gemm_plugin", "planted", "flag", choices=["half"]), "no choice half"),
]


def check_dialect(source: Source, offers: Sequence[Offer], uses: Sequence[Use]) -> Result:
    """What the suite never touches is the simulator's own business: helpers and constructors."""
    called = {use.name for use in uses if use.kind == "call"}
    touched = {_class_of(use.name) for use in uses}
    cases = [
        Offer(it.name, it.place) if it.kind == "class" and it.name not in called else it
        for it in offers
        if not it.name.startswith(UNLISTED) or _class_of(it.name) in touched
        if it.name not in UNNAMED.get(source.api.metadata.version or "", ())
    ]
    return check("names and defaults of the dialect", partial(judge, source), cases, PLANTED)


def judge(source: Source, offer: Offer) -> Iterator[Problem]:
    if offer.kind == "flag":
        yield from (Problem(offer.place, reason) for reason in _flag_differences(source, offer))
    elif absence := source.absence(offer.name, offer.place):
        yield absence
    elif offer.kind != "name":
        name = upstream_name(offer.name)
        for reason in _differences(offer, source.overloads(offer.name)):
            yield Problem(offer.place, f"in the tree, {name}() {reason}")


def _differences(offer: Offer, overloads: list[CallSignature]) -> list[str]:
    """One function may stand for several overloads, with None for the keywords of the others."""
    counts = {name: sum(bool(it.named(name)) for it in overloads) for name in offer.defaults}
    selectors = {name for name, count in counts.items() if 0 < count < len(overloads)}
    each = (list(_against(offer, signature, selectors)) for signature in overloads)
    return min(each, key=len)


def _against(offer: Offer, signature: CallSignature, selectors: set[str]) -> Iterator[str]:
    keywords = [*offer.required, *offer.defaults]
    given = tuple(name for name in keywords if name not in selectors or signature.named(name))
    for reason in refusals(signature, offer.positional.count(None), given):
        if not (offer.forwards and reason.startswith("requires")):
            yield reason
    theirs = [parameter.name for parameter in signature.parameters if parameter.positional]
    for at, name in enumerate(offer.positional):
        if name and signature.named(name) and theirs[at : at + 1] != [name]:
            yield f"does not take {name} at position {at + 1}"
    for name, ours in offer.defaults.items():
        parameter = signature.named(name)
        if parameter is None or same_default(ours, parameter.default):
            continue
        if parameter.default is not REQUIRED:
            yield f"{name} defaults to {parameter.default!r}, not {ours!r}"
        elif name not in selectors:
            yield f"requires {name}"


def _flag_differences(source: Source, offer: Offer) -> Iterator[str]:
    command = source.api.build_command
    flag = command.flags.get(offer.name) if command else None
    if flag is None:
        yield f"the tree's trtllm-build has no {offer.name}"
        return
    for ours in offer.defaults.values():
        if not same_default(ours, flag.default):
            yield f"in the tree, {offer.name} defaults to {flag.default!r}, not {ours!r}"
    for choice in offer.choices:
        if flag.choices is not None and choice not in flag.choices:
            yield f"in the tree, {offer.name} has no choice {choice}"


def same_default(ours: object, theirs: object) -> bool:
    """The simulator writes None for an object with its own defaults, such as `KvCacheConfig()`."""
    if isinstance(theirs, Computed):
        return theirs.text.endswith(_UNSET if ours is None else f".{ours}")
    return ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)


def _class_of(name: str) -> str:
    return ".".join(name.split(".")[:2])
