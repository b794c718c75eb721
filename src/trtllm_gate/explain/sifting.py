"""The lines of a log that may be part of a known text, with those around them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from trtllm_gate.explain.blocks import Block, matching_lines
from trtllm_gate.explain.causes import KnownCause
from trtllm_gate.explain.traces import IGNORED, trace

NumberedLine = tuple[int, str]
_AROUND = 40  # lines
_MOST_REPEATS = 200  # of one message, after which it has nothing new to say
_MOST_MESSAGES = 100_000  # that are counted


def suspect_lines(
    log: Iterable[Block], wanted: Callable[[], Iterable[KnownCause]]
) -> Iterator[NumberedLine]:
    """`wanted` gives the causes that are still looked for."""
    repeats: Counter[int] = Counter()
    earlier, unread, owed = Block(1, ""), 0, 0  # `earlier` is unread from that index on
    for block in log:
        traces = "|".join(trace(it.pattern) for cause in wanted() for it in cause.patterns)
        if len(repeats) > _MOST_MESSAGES:
            repeats.clear()
        yield from _lines(block, range(owed))
        at = owed
        for index, message in matching_lines(traces, block.data.translate(None, IGNORED)):
            repeats[hash(message)] += 1
            if repeats[hash(message)] > _MOST_REPEATS:
                continue
            if index < _AROUND and not at:
                yield from _lines(earlier, range(max(unread, len(earlier) - _AROUND), len(earlier)))
            yield from _lines(block, range(max(at, index - _AROUND), index + _AROUND))
            at = max(at, index + _AROUND)
        earlier, unread, owed = block, at, max(0, at - len(block)) if at else 0


def _lines(block: Block, indices: range) -> Iterator[NumberedLine]:
    for index in indices[: max(0, len(block) - indices.start)] if indices else ():
        yield from ((block.first_line + index, part) for part in block.parts(index))
