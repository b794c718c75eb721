"""Triton's configurations against the templates that a release's source tree has for them."""

import re
from collections.abc import Iterator
from pathlib import Path

from trtllm_gate.preflight.api.release import Api
from trtllm_gate.preflight.judge.objections import Objection, Result, compare
from trtllm_gate.preflight.report import Kind
from trtllm_gate.preflight.scan.discovery import read_text
from trtllm_gate.preflight.scan.triton import parameters
from trtllm_gate.preflight.scan.uses import HOLE, TritonUse, Unresolved

_USUAL_SET = "inflight_batcher_llm"
_FILLED_BY_DEFAULT = {"max_queue_size", "max_queue_delay_microseconds"}


def template(api: Api, use: TritonUse) -> str | None:
    """Several sets of models have one of this name. The path may say which set is meant."""
    path = Path(use.path.text)
    found = api.templates.glob("*/*/config.pbtxt") if api.templates else ()
    sets = {it.parts[-3]: it for it in sorted(found) if it.parent.name == path.parent.name}
    meant = [*(name for name in sets if name in path.parts), _USUAL_SET, *sets]
    return next((read_text(sets[name]) for name in meant if name in sets), None)


def judge_triton(use: TritonUse, old: str | None, new: str) -> Iterator[Result]:
    if use.fills:
        yield from compare(list(_to_filling(use, old)) if old else [], list(_to_filling(use, new)))
    elif old:
        yield from compare(list(_to_config(use, old)), list(_to_config(use, new)))
    if not (old or use.fills) or any(HOLE in word.text for word in use.names):
        reason = "its names are computed" if use.fills else "the baseline has no template for it"
        yield Unresolved(use.path.place, use.path.text, reason)


def _to_filling(use: TritonUse, template: str) -> Iterator[Objection]:
    """The script refuses a name that the file lacks. Triton refuses a blank outside quotes."""
    active = re.sub(r"#.*", "", template)
    blanks = set(re.findall(r"\$\{(\w+)\}", active))
    needed = set(re.findall(r"\$\{(\w+)\}", re.sub(r'".*?"', "", active)))
    for word in (word for word in use.names if word.text not in blanks and HOLE not in word.text):
        kind: Kind = "ignored" if word.text in template else "removed"
        yield Objection(word.place, word.text, kind, "the model's template no longer has it")
    given = {word.text for word in use.names} | _FILLED_BY_DEFAULT
    for name in sorted(needed - given) if HOLE not in "".join(given) else []:
        yield Objection(use.path.place, name, "required", "the model's template needs a value")


def _to_config(use: TritonUse, template: str) -> Iterator[Objection]:
    """Triton starts with a parameter too many or too few, so neither is breaking."""
    known = {word.text for word in parameters(template, use.path.place)}
    for word in (word for word in use.names if word.text not in known):
        yield Objection(word.place, word.text, "ignored", "the model's template no longer has it")
    for name in sorted(known - {word.text for word in use.names}):
        yield Objection(use.path.place, name, "ignored", "new in the model's template, and not set")
