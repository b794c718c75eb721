"""A script's variables, and the expansion of its words. Each part remembers its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from trtllm_gate.preflight.scan.uses import HOLE, Place, Word
from trtllm_gate.preflight.syntax import parts, text

BREAK = "\0"  # separates the elements of an array, even inside quotes
Pieces = tuple[Word, ...]  # fragments of text, not yet split into words
_PARAMETER = re.compile(r"\$\{?(\w+|[@*])(?:\[([@*])\])?(?:(:?[-=+?])(.*))?\}?", re.DOTALL)
_MAX_ALTERNATIVES = 16
_MAX_SIZE = 4096  # roughly in words; a longer value becomes unknown


@dataclass(frozen=True)
class Expander:
    """`variables` has one value for each variable that the script has set."""

    variables: dict[str, Pieces]
    origin: Place
    guarded: bool

    def words(self, nodes: list[Node]) -> list[Word]:
        return [word for node in nodes for word in split(self.pieces(node))]

    def value(self, node: Node | None) -> Pieces:
        """The right side of an assignment, which is not split."""
        if node and node.type == "array":
            return joined(self.words(parts(node)))
        return self.pieces(node, quoted=True) if node else ()

    def pieces(self, node: Node, quoted: bool = False) -> Pieces:
        match node.type:
            case "command_name" | "concatenation":
                return tuple(piece for part in node.children for piece in self.pieces(part, quoted))
            case "string":
                return tuple(self._string(node))
            case "raw_string":
                return self._lines(text(node)[1:-1], node.start_point.row)
            case "word" | "number":
                return self._lines(re.sub(r"\\\n|\\(.)", r"\1", text(node)), node.start_point.row)
            case "simple_expansion" | "expansion":
                pieces = self._parameter(node)
                return pieces if quoted else tuple(map(_splittable, pieces))
        return self._lines(HOLE if node.is_named else text(node), node.start_point.row)

    def _string(self, node: Node) -> Iterator[Word]:
        source, at, row = node.text or b"", 1, node.start_point.row
        for part in (part for part in parts(node) if part.type != "string_content"):
            start = part.start_byte - node.start_byte + len(text(part)) - len(text(part).lstrip())
            yield from self._quoted_text(source[at:start], row)
            yield from self.pieces(part, quoted=True)
            at, row = part.end_byte - node.start_byte, part.end_point.row
        yield from self._quoted_text(source[at:-1], row)

    def _quoted_text(self, source: bytes, row: int) -> Iterator[Word]:
        for piece in self._lines(source.decode(errors="replace"), row):
            yield replace(piece, text=re.sub(r'\\\n|\\(["\\$`])', r"\1", piece.text))

    def _lines(self, source: str, row: int) -> Pieces:
        lines = enumerate(re.findall(r".*\n|.+", source) or [""], row)
        return tuple(Word(line, self.origin.down(number), self.guarded) for number, line in lines)

    def _parameter(self, node: Node) -> Pieces:
        match = _PARAMETER.fullmatch(text(node).strip())
        if match is None:
            return self._lines(HOLE, node.start_point.row)
        name, operator = match[1], match[3] or ""
        value = self.variables.get("@" if name == "*" else name)
        is_set = value is not None and (":" not in operator or any(p.text for p in value))
        if operator.endswith("+"):
            return self._operand(node) if is_set or value is None else ()
        if operator.endswith(("-", "=")) and not is_set:
            return self._operand(node)
        return self._lines(HOLE + name, node.start_point.row) if value is None else value

    def _operand(self, node: Node) -> Pieces:
        return tuple(piece for part in parts(node)[1:] for piece in self.pieces(part, quoted=True))


def joined(words: list[Word]) -> Pieces:
    """The value of an array with these elements."""
    return tuple(replace(w, text=BREAK + w.text) if n else w for n, w in enumerate(words))


def split(pieces: Pieces) -> list[Word]:
    """Each word takes the place of its first fragment. Empty words are dropped."""
    words: list[Word] = []
    is_open = False
    for piece in pieces:
        for count, fragment in enumerate(piece.text.split(BREAK)):
            is_open &= count == 0
            if fragment and is_open:
                words[-1] = replace(words[-1], text=words[-1].text + fragment)
            elif fragment:
                words.append(replace(piece, text=fragment))
                is_open = True
    return words


def _splittable(piece: Word) -> Word:
    return replace(piece, text=re.sub(r"\s+", BREAK, piece.text))


def names_in(source: str) -> list[str]:
    return ["@" if name == "*" else name for name in re.findall(r"\$\{?(\w+|[@*])", source)]


@dataclass
class Variables:
    """Each holds every value that it may have."""

    _values: dict[str, list[Pieces]] = field(default_factory=dict)

    def choices(self, source: str) -> Iterator[dict[str, Pieces]]:
        """The n-th values of the variables in `source` go together, which keeps the count small."""
        used = {name: values for name in names_in(source) if (values := self._values.get(name))}
        for n in range(max(map(len, used.values()), default=1)):
            yield {name: values[min(n, len(values) - 1)] for name, values in used.items()}

    def set(self, name: str, values: list[Pieces], maybe: bool = False) -> None:
        """After an assignment that only `maybe` runs, the old values are still possible."""
        values = list(dict.fromkeys(values + (self._values.get(name, []) if maybe else [])))
        is_small = all(sum(1 + len(p.text) // 8 for p in pieces) < _MAX_SIZE for pieces in values)
        self._values[name] = values[:_MAX_ALTERNATIVES] if is_small else []

    def append(self, name: str, ends: list[Pieces]) -> None:
        self.set(name, [start + end for start in self._values.get(name) or [()] for end in ends])

    @contextmanager
    def arguments(self, words: list[Word]) -> Iterator[None]:
        """Inside a function that was called with `words`."""
        outer = self._take_arguments()
        self.set("@", [joined(words)])
        for number, word in enumerate(words, 1):
            self.set(str(number), [(word,)])
        yield
        self._take_arguments()
        self._values |= outer

    def _take_arguments(self) -> dict[str, list[Pieces]]:
        names = [name for name in self._values if name == "@" or name.isdigit()]
        return {name: self._values.pop(name) for name in names}
