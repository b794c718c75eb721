"""Fitting lists of any length on one screen. Each shows its first items, and counts the rest."""

from dataclasses import dataclass, field

MOST_LINES, MOST_BYTES = 55, 5700
"""With the lines that `check` prints around it, that stays within 60 lines and 6 kB."""

_WIDTH = 140


@dataclass
class Block:
    """A heading, which is always shown, and items of one or more lines each."""

    heading: str
    items: list[str] = field(default_factory=list)
    turn: float = 0
    """When its first item gets room. The items of all blocks take turns, from the lowest up."""
    pace: float = 1
    """How much later each further item's turn comes."""
    most: int = MOST_LINES
    """No more items than these are worth the room, even if it is free."""
    inline: bool = False
    """Its items are phrases, which follow the heading on as few lines as they need."""
    gap: bool = True
    """An empty line comes before it."""
    shown: int = 0

    def lines(self) -> list[str]:
        items, left_out = self.items[: self.shown], len(self.items) - self.shown
        more = [f"and {left_out} more"] if left_out and items else []
        if self.inline:
            body = _flowed(self.heading, [*items, *more])
        else:
            body = "\n".join([self.heading, *items, *(f"  {it}" for it in more)]).split("\n")
        return [""] * self.gap + body


def _flowed(heading: str, phrases: list[str]) -> list[str]:
    """Lines break only between phrases."""
    lines = [f"{heading}:" if phrases else heading]
    for number, phrase in enumerate(phrases, start=1):
        if number > 1 and len(lines[-1]) + len(phrase) > _WIDTH:
            lines.append(" ")
        lines[-1] += f" {phrase}{'.' if number == len(phrases) else ';'}"
    return lines


def whole(blocks: list[Block]) -> str:
    for block in blocks:
        block.shown = len(block.items)
    return _text(blocks)


def fitted(blocks: list[Block]) -> str:
    """As many items as fit. Afterwards, each block's `shown` says how many of its own that was."""
    waiting = [block for block in blocks if block.items and block.most]
    while waiting:
        block = min(waiting, key=lambda it: it.turn + it.shown * it.pace)
        block.shown += 1
        fits = _fits(_text(blocks))
        block.shown -= not fits
        if not fits or block.shown in (len(block.items), block.most):
            waiting = [other for other in waiting if other is not block]
    return _text(blocks)


def _fits(text: str) -> bool:
    return text.count("\n") < MOST_LINES and len(text.encode(errors="replace")) <= MOST_BYTES


def _text(blocks: list[Block]) -> str:
    return "\n".join(line for block in blocks for line in block.lines()).lstrip("\n")
