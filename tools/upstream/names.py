"""Every name that the suite reads, and every call that it makes, fits the tree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from tools.upstream.check import Problem, Result, check
from tools.upstream.source import Source, refusals, upstream_name
from tools.upstream.uses import Use

_REQUEST = "tensorrt_llm.bindings.executor.Request"
PLANTED = [
    (Use("name", f"{_REQUEST}.max_token", "planted"), "has no"),
    (Use("name", "tensorrt_llm.SamplingParam", "planted"), "has no"),
    (Use("call", _REQUEST, "planted", (), 1, ("max_tokens", "stream")), "no keyword stream"),
    (Use("call", _REQUEST, "planted", (), 0, ("max_tokens",)), "requires input_token_ids"),
    (Use("call", "tensorrt_llm.LLM", "planted", (), 1, ("kv_config",)), "no keyword kv_config"),
]
PLANTED_PROBE = (Use("name", f"{_REQUEST}.streaming", "planted", refused=True), "branch")


def check_names(source: Source, uses: Sequence[Use], own_dialect: bool) -> Result:
    """A probe that failed is no mistake, but it must fail on the dialect's own tree too."""
    cases = {replace(use, needs=()): None for use in uses if own_dialect or not use.refused}
    planted = [*PLANTED, PLANTED_PROBE]
    return check("names and calls of the suite", partial(judge, source), list(cases), planted)


def judge(source: Source, use: Use) -> Iterator[Problem]:
    problems = list(_misfits(source, use))
    if not use.refused:
        yield from problems
    elif not problems:
        what = upstream_name(use.name)
        if use.kind == "call":
            what += f"({', '.join(use.keywords)})"
        message = f"the tree has {what} and the simulator does not, so its branch never ran"
        yield Problem(use.place, message)


def _misfits(source: Source, use: Use) -> Iterator[Problem]:
    if absence := source.absence(use.name, use.place):
        yield absence
    elif use.kind == "call":
        overloads = source.overloads(use.name)
        attempts = ((refusals(it, use.positional, use.keywords), it) for it in overloads)
        reasons, nearest = min(attempts, key=lambda attempt: len(attempt[0]))
        for reason in reasons:
            certain = nearest.other_keywords != "unknown" or "keyword" not in reason
            yield Problem(use.place, f"{upstream_name(use.name)}() {reason}", certain)
