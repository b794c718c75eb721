"""A script's variables. Each holds every value that it may have."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from trtllm_gate.preflight.scan.expansion import Pieces, joined
from trtllm_gate.preflight.scan.uses import Word

_MAX_ALTERNATIVES = 16
_MAX_SIZE = 4096  # roughly in words; a longer value becomes unknown


def names_in(source: str) -> list[str]:
    return ["@" if name == "*" else name for name in re.findall(r"\$\{?(\w+|[@*])", source)]


@dataclass
class Variables:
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
