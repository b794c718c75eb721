"""The values that a line gives: replaced classes, lost choices, options in YAML, and engines."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trtllm_gate.preflight.api import llm
from trtllm_gate.preflight.api.model import Parameter, Symbol
from trtllm_gate.preflight.api.types import annotated
from trtllm_gate.preflight.judge.objections import Objection, Result, compare
from trtllm_gate.preflight.judge.renames import likely_name
from trtllm_gate.preflight.judge.routes import Found, Objects, Routes
from trtllm_gate.preflight.report import Kind
from trtllm_gate.preflight.scan.uses import HOLE, Keyword, Place, Ref, Unread
from trtllm_gate.preflight.syntax import constant, last_name

MAIN_LLM = Ref("LLM", Ref("tensorrt_llm"))
ENGINE_LLM = Ref("LLM", Ref("tensorrt_llm._tensorrt_engine"))
UNREAD_OPTIONS = "the options of the release's LLM could not be read"
Options = tuple[Keyword, ...]
Objections = list[Objection]
# A folder or variable that is named for engines, unless models or checkpoints are kept below it.
_ENGINE = re.compile(
    r"(/|_|trt-?|trtllm-|^//.*-)engines?(_(?!args|config|kwargs|opt|or_|name)\w+)?/"
    r"(?!.*(hf|model|checkpoint))"
)


def to_value(routes: Routes, to: Parameter, given: Keyword, name: str) -> Iterator[Objection]:
    choices = _choices(to.annotation) if to.annotation else []
    if choices and given.text and given.text not in choices:
        message = f"{given.text} is not among the choices: {', '.join(choices)}"
        yield Objection(given.place, name, "rejected", message)
    elif to.retired:
        yield Objection(given.place, name, "ignored", "no longer an option, but still accepted")
    if not (to.annotation and (given.value or given.nested)):
        return
    declared = annotated(routes.package, to.annotation, to.module)
    classes = [instance.cls for instance in declared if instance.cls.kind == "class"]
    if given.nested and classes and not any(it.cls.name.lower() == "dict" for it in declared):
        yield from _to_nested(routes, classes, given, name)
    cls = _class_of(routes, given)
    lineage = routes.package.lineage(cls) if cls else []
    # Upstream converts its Python mirror of a native class wherever the native one is needed.
    if cls and not any(base in classes or base.name == "PybindMirror" for base in lineage):
        for namesake in (other for other in classes if other.name == cls.name):
            message = f"takes a {namesake.path}, and is given a {cls.path}"
            yield Objection(given.place, name, "rejected", message)


def _to_options(routes: Routes, cls: Symbol, options: Options, prefix: str = "") -> Objections:
    """What `cls(**options)` objects to."""
    signature = routes.overloads(Found(cls))[0]
    found: Objections = []
    for option in options:
        if parameter := signature.named(option.name):
            found += to_value(routes, parameter, option, prefix + option.name)
        elif signature.other_keywords != "unknown":
            kind: Kind = "removed" if signature.other_keywords == "refused" else "ignored"
            likely = likely_name(option.name, (), [p.name for p in signature.parameters])
            message = f"no such option of {cls.name.lstrip('_')}"
            objection = Objection(option.place, prefix + option.name, kind, message, likely)
            found.append(objection.with_successor(option, signature))
    return found


def _to_nested(routes: Routes, classes: list[Symbol], given: Keyword, name: str) -> Objections:
    """A key such as `decoding_type` picks one of several classes, by a constant of that name."""
    labels = [(c, o) for c in classes for o in given.nested if o.name in c.members]
    labels = [(c, o) for c, o in labels if not c.members[o.name].is_field]
    picked = [c for c, o in labels if constant(c.members[o.name].value) == o.text]
    picked = picked or [c for c in classes if any(_is_tag(c, option) for option in given.nested)]
    rest = tuple(option for option in given.nested if all(option != o for _, o in labels))
    return min((_to_options(routes, cls, rest, f"{name}.") for cls in picked or classes), key=len)


def _is_tag(cls: Symbol, option: Keyword) -> bool:
    """Whether `cls` has a field of this name that can have no other value."""
    member = cls.members.get(option.name)
    return any(_choices(it) == [option.text] for it in (member.annotations if member else ()))


def _class_of(routes: Routes, given: Keyword) -> Symbol | None:
    """For a member of an enum, or an object that the code constructs."""
    match routes.follow(given.value) if given.value else None:
        case Found(owner=Symbol() as cls, on_instance=False, symbol=Symbol(kind="attribute")):
            return cls
        case Objects(options=[instance], exact=True):
            return instance.cls
    return None


def _choices(annotation: ast.expr) -> list[str]:
    if isinstance(annotation, ast.Subscript) and last_name(annotation) == "Optional":
        return _choices(annotation.slice)
    constants = [n.value for n in ast.walk(annotation) if isinstance(n, ast.Constant)]
    return list(map(str, constants)) if last_name(annotation) == "Literal" else []


def is_engine(model: str, place: Place) -> bool:
    """`model` is a path, or the name of a variable that holds one, or any text at all."""
    is_built = os.path.isfile(Path(place.file).parent / model / "rank0.engine")  # noqa: PTH113
    return is_built or bool(_ENGINE.search(f"/{model.replace(HOLE, '/')}/".lower()))


def judge_options(
    options: Options, old: Routes, new: Routes, backends: tuple[str, str] = ("", "")
) -> Iterator[Result]:
    """`backends` are those that get the options on each side, where that is known."""
    if options and not _reads_options(new):
        return iter([Unread(options[0].place, "LLM", UNREAD_OPTIONS)])
    before, after = _objections(options, old, backends[0]), _objections(options, new, backends[1])
    always_before, always_after = _on_any_backend(options, old), _on_any_backend(options, new)
    if after is None:  # some keys may be for another backend, or another program
        after = [replace(objection, certain=False) for objection in always_after]
    # An option that has left every backend is lost by the upgrade, whichever one the line names.
    kept = [objection for objection in before or [] if objection not in always_after]
    return compare(always_before + kept, after)


def refusals(options: Options, routes: Routes, backend: str) -> tuple[Objections, list[Unread]]:
    """What one release says of the options, whatever another would."""
    if options and not _reads_options(routes):
        return [], [Unread(options[0].place, "LLM", UNREAD_OPTIONS)]
    found = _objections(options, routes, backend)
    return _on_any_backend(options, routes) if found is None else found, []


def _reads_options(routes: Routes) -> bool:
    found = routes.follow(MAIN_LLM)
    return isinstance(found, Found) and routes.overloads(found)[0].other_keywords != "unknown"


def _on_any_backend(options: Options, routes: Routes) -> Objections:
    each = [_objections(options, routes, backend) for backend in ("pytorch", "tensorrt")]
    known = [objections for objections in each if objections is not None]
    return [objection for objection in known[0] if objection in known[-1]] if known else []


def _objections(options: Options, routes: Routes, backend: str) -> Objections | None:
    for ref in (MAIN_LLM, ENGINE_LLM):
        found = routes.follow(ref)
        if isinstance(found, Found) and llm.backend(routes.package, found.symbol) == backend:
            return _to_options(routes, found.symbol, options)
    return None
