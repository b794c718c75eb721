"""Strings, lists and dicts, which may turn out to be command lines and keywords."""

import ast
import re
from dataclasses import replace

from trtllm_gate.preflight.scan.python import values as v
from trtllm_gate.preflight.scan.python.frame import MAX_ROUTE, Frame
from trtllm_gate.preflight.scan.python.values import PROBE, UNKNOWN, Value, Values, merged
from trtllm_gate.preflight.scan.uses import HOLE, ITEM, Keyword, Ref


class Containers(Frame):
    def literal(self, node: ast.Constant) -> Values:
        if node.value is None:
            return ()
        if isinstance(node.value, bool) or not isinstance(node.value, str | int | float):
            return UNKNOWN
        text = v.Text(str(node.value), self._origins(node, str(node.value)))
        return self.shared.commands.offer((text,), self.place(node.lineno))

    def _origins(self, node: ast.expr, value: str) -> tuple[v.Origin, ...]:
        if "-" not in value and "." not in value:
            return ()
        source = "\n".join(self.scope.lines[node.lineno - 1 : node.end_lineno])
        return (v.Origin(self.place(node.lineno), source, self.guarded),)

    def formatted(self, node: ast.expr, parts: list[ast.expr]) -> Values:
        start = v.Text("", self._origins(node, "-"))
        return self.joined([(start,), *map(self.evaluate, parts)], node.lineno)

    def joined(self, parts: list[Values], line: int) -> Values:
        found = v.concatenated([self.shared.commands.drop(part) for part in parts])
        return self.shared.commands.offer(found, self.place(line))

    def filled(self, templates: Values, placeholder: str, line: int) -> Values:
        texts = [t for t in self.shared.commands.drop(templates) if isinstance(t, v.Text)]
        found = tuple(replace(t, value=re.sub(placeholder, HOLE, t.value)) for t in texts)
        return self.shared.commands.offer(found, self.place(line)) or UNKNOWN

    def added(self, left: Values, right: Values, line: int) -> Values:
        if any(isinstance(value, v.Items) for value in left + right):
            return self.new_list(self.elements(left) + self.elements(right), line)
        is_text = any(
            isinstance(value, v.Text) and not value.value.isdigit() for value in left + right
        )
        return self.joined([left, right], line) if is_text else UNKNOWN

    def new_list(self, elements: list[Values], line: int) -> Values:
        kept = [self.shared.commands.drop(e) if v.only_text(e) is not None else e for e in elements]
        items = v.Items([])
        items.extend(kept)
        return self.shared.commands.offer((items,), self.place(line))

    def extend(self, items: v.Items, more: Values) -> None:
        items.extend(self.elements((v.Items(list(items.elements)),) if items in more else more))

    def spread(self, nodes: list[ast.expr]) -> list[Values]:
        found = []
        for node in nodes:
            starred = isinstance(node, ast.Starred) and self.elements(self.evaluate(node.value))
            found += starred if isinstance(starred, list) else [self.evaluate(node)]
        return found

    def elements(self, values: Values) -> list[Values]:
        """Of every list that this may be, one after the other."""
        lists = (x.elements if isinstance(x, v.Items) else [self.item_of((x,))] for x in values)
        self.shared.commands.drop(values)
        return [element for elements in lists for element in elements]

    def new_dict(self, keys: list[ast.expr | None], nodes: list[ast.expr]) -> v.Entries:
        entries = v.Entries()
        for key, node in zip(keys, nodes, strict=True):
            if key is None:
                self.update(entries, self.evaluate(node))
            else:
                self.put(entries, v.only_text(self.evaluate(key)), self.evaluate(node), key.lineno)
        return entries

    def put(
        self, into: v.Entries, key: str | None, values: Values, line: int, certain: bool = True
    ) -> None:
        if key is None:
            into.open = True
            return
        certain |= key in into.entries and into.entries[key][0].certain
        keyword = Keyword(key, self.place(line), v.only_text(values), certain, self.context)
        into.entries[key] = keyword, values

    def update(self, into: v.Entries, sources: Values, certain: bool = True) -> None:
        for source in sources:
            into.open |= not isinstance(source, v.Entries) or source.open
            for key, (keyword, values) in dict(getattr(source, "entries", {})).items():
                sure = keyword.certain and certain and len(sources) == 1
                into.entries[key] = replace(keyword, certain=sure), values

    def subscript(self, owners: Values, index: ast.expr) -> Values:
        key = v.only_text(self.evaluate(index))
        match owners:
            case (v.Entries(entries=entries),) if key in entries:
                return entries[key][1]
        return owners if isinstance(index, ast.Slice) and v.refs(owners) else self.item_of(owners)

    def item_of(self, containers: Values) -> Values:
        if v.is_probe(containers):
            return PROBE
        return merged(*(_items(container) for container in containers))


def _items(container: Value) -> Values:
    if isinstance(container, v.Items):
        return merged(*container.elements[: 4 * v.MAX_ALTERNATIVES]) or UNKNOWN
    if isinstance(container, Ref) and container.length < MAX_ROUTE:
        return (Ref(ITEM, container),)
    return UNKNOWN
