"""Operations on the values that we follow: strings, lists, dicts, and attributes of objects."""

import ast
import re
from dataclasses import replace

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import MAX_ROUTE, Frame
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Value, Values, merged
from trtllm_gate.preflight.scan.uses import CALLED, HOLE, ITEM, Keyword, Ref


def literal(frame: Frame, node: ast.Constant) -> Values:
    if node.value is None:
        return ()
    if isinstance(node.value, bool):
        return (v.Foreign(literal=str(node.value)),)
    if not isinstance(node.value, str | int | float):
        return UNKNOWN
    text = v.Text(str(node.value), origins(frame, node, str(node.value)))
    return frame.shared.commands.offer((text,), frame.place(node.lineno))


def origins(frame: Frame, node: ast.expr, value: str) -> tuple[v.Origin, ...]:
    if "-" not in value and "." not in value:
        return ()
    source = "\n".join(frame.scope.lines[node.lineno - 1 : node.end_lineno])
    return (v.Origin(frame.place(node.lineno), source, frame.guarded),)


def joined(frame: Frame, parts: list[Values], line: int) -> Values:
    found = v.concatenated([frame.shared.commands.drop(part) for part in parts])
    return frame.shared.commands.offer(found, frame.place(line))


def filled(frame: Frame, templates: Values, placeholder: str, line: int) -> Values:
    texts = [t for t in frame.shared.commands.drop(templates) if isinstance(t, v.Text)]
    found = tuple(replace(t, value=re.sub(placeholder, HOLE, t.value)) for t in texts)
    return frame.shared.commands.offer(found, frame.place(line)) or UNKNOWN


def added(frame: Frame, left: Values, right: Values, line: int) -> Values:
    if any(isinstance(value, v.Items) for value in left + right):
        return new_list(frame, elements(frame, left) + elements(frame, right), line)
    is_text = any(isinstance(value, v.Text) and not value.value.isdigit() for value in left + right)
    return joined(frame, [left, right], line) if is_text else UNKNOWN


def new_list(frame: Frame, given: list[Values], line: int) -> Values:
    kept = [frame.shared.commands.drop(e) if v.only_text(e) is not None else e for e in given]
    items = v.Items([])
    items.extend(kept)
    return frame.shared.commands.offer((items,), frame.place(line))


def extend(frame: Frame, items: v.Items, more: Values) -> None:
    items.extend(elements(frame, (v.Items(list(items.elements)),) if items in more else more))


def elements(frame: Frame, values: Values) -> list[Values]:
    """Of every list that this may be, one after the other."""
    lists = (x.elements if isinstance(x, v.Items) else [item_of((x,))] for x in values)
    frame.shared.commands.drop(values)
    return [element for each in lists for element in each]


def put(
    frame: Frame, into: v.Entries, key: str | None, values: Values, line: int, certain: bool = True
) -> None:
    if key is None:
        into.open = True
        return
    certain |= key in into.entries and into.entries[key][0].certain
    into.entries[key] = replace(argument(frame, key, values, line), certain=certain), values


def argument(frame: Frame, name: str, values: Values, line: int) -> Keyword:
    value = next(iter(v.refs(values)), None)
    dicts = (x.entries.values() for x in values if isinstance(x, v.Entries))
    nested = tuple(keyword for entries in dicts for keyword, _ in entries)
    text = v.only_text(values) or (getattr(values[0], "literal", None) if values else None)
    return Keyword(name, frame.place(line), text, True, frame.context, value, nested)


def update(into: v.Entries, sources: Values, certain: bool = True) -> None:
    for source in sources:
        into.open |= not isinstance(source, v.Entries) or source.open
        for key, (keyword, values) in dict(getattr(source, "entries", {})).items():
            sure = keyword.certain and certain and len(sources) == 1
            into.entries[key] = replace(keyword, certain=sure), values


def item_of(containers: Values) -> Values:
    if v.is_probe(containers):
        return PROBE
    return merged(*(_items(container) for container in containers))


def _items(container: Value) -> Values:
    if isinstance(container, v.Items):
        return merged(*container.elements[: 4 * v.MAX_ALTERNATIVES]) or UNKNOWN
    if isinstance(container, Ref) and container.length < MAX_ROUTE:
        return (Ref(ITEM, container),)
    return UNKNOWN


def attribute(frame: Frame, owners: Values, name: str, line: int) -> Values:
    if any(ref.step == "__version__" for ref in v.refs(owners)):
        return PROBE
    owners = v.without_probes(owners)
    return merged(*(_member(frame, owner, name, line, len(owners) == 1) for owner in owners))


def _member(frame: Frame, owner: Value, name: str, line: int, certain: bool) -> Values:
    match owner:
        case Ref():
            return frame.use_name(Ref(name, owner), line, certain)
        case v.Scope():
            return owner.variables.get(name, UNKNOWN)
        case v.Class() if name in owner.attributes:
            return merged(*(_read_property(frame, value) for value in owner.attributes[name]))
        case v.Class(bases=bases) | v.Super(cls=v.Class(bases=bases)):
            inherited = (Ref(CALLED, base) if isinstance(base, Ref) else base for base in bases)
            return merged(*(_member(frame, b, name, line, False) for b in inherited)) or UNKNOWN
        case v.Foreign(name=module) if module:
            return (v.Foreign(f"{module}.{name}"),)
    return PROBE if isinstance(owner, v.Probe) else UNKNOWN


def _read_property(frame: Frame, value: Value) -> Values:
    if isinstance(value, v.Function) and any(d.endswith("property") for d in value.decorators):
        return frame.invoke(value, {})
    return (value,)


def set_attribute(frame: Frame, owners: Values, name: str, values: Values, line: int) -> None:
    for owner in owners:
        if isinstance(owner, Ref):
            frame.use_name(Ref(name, owner), line, len(owners) == 1, assigned=True)
        elif isinstance(owner, v.Class):
            owner.attributes[name] = merged(owner.attributes.get(name, ()), values)
