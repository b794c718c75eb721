"""Replays KV cache events, as a router that mirrors the reuse tree would.

It demands only what a correct release keeps to. Such a release evicts inner blocks and detaches
their descendants with no event, takes over idle leaves with no event, and drops the oldest events
when its buffer is full.

The rules come from the source of 1.0.0 and 1.3.0rc3:

1. Ids start at 0 with `created`, and rise. After a gap, which an overflow causes, only what was
   seen since is held against the stream.
2. A block holds at least one token, and at most a block's size. A partial block is a leaf.
3. A stored block's parent was stored earlier, and not removed since.
4. A block that is removed was stored earlier, and not removed since.
5. A hash always stands for the same parent and tokens, and the reverse.
6. Each path from the root is a prefix of some request's prompt and output, less its last token.
   A cancelled request may have stored tokens that it never sent.

Two more hold with partial reuse off, from 1.0.0 to before 1.3.0rc7: a live full block is not stored
again, and there are no more of them than the pool holds.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients.kv_events import Created, Event, Hash, Removed, Stored, Tokens


@dataclass
class Tally:
    stored: int = 0
    partial: int = 0
    removed: int = 0
    gaps: int = 0


def assert_sound_events(
    events: Iterable[Event],
    sequences: Iterable[Sequence[int]],
    block_size: int,
    *,
    strict: bool,
    cancelled: Iterable[Sequence[int]] = (),
    known_from: int = 0,
) -> Tally:
    """The events keep to the rules above. Gives a tally of them.

    `events` are all since the runtime started, and `sequences` each prompt plus output.

    `strict` adds two rules about full blocks, which hold only with partial reuse off.
    `cancelled` are the sequences that were cut short: a runtime may have computed and stored
    more of their tokens than it sent. `known_from` is the id of the first event whose requests
    are all among those given; the tally starts there.
    """
    root = _prefix_tree(sequences, cancelled, block_size)
    replay = _Replay(root, block_size, strict, known_from)
    for event in events:
        try:
            replay.apply(event)
        except _Broken as broken:
            raise CheckFailed("kv-events", f"event {event.id}: {broken}") from None
    return replay.tally


class _Broken(Exception):
    pass


@dataclass(slots=True)
class _Prefix:
    """Where the requests' tokens go on from here, a block at a time."""

    following: dict[Tokens, "_Prefix"] = field(default_factory=dict)
    ordered: list[Tokens] | None = None
    open_ends: list[Tokens] = field(default_factory=list)  # after which anything may come

    def may_continue_with(self, tokens: Tokens) -> bool:
        if any(tokens[: len(end)] == end[: len(tokens)] for end in self.open_ends):
            return True
        self.ordered = self.ordered or sorted(self.following)
        at = bisect_left(self.ordered, tokens)
        return at < len(self.ordered) and self.ordered[at][: len(tokens)] == tokens


def _prefix_tree(
    sequences: Iterable[Sequence[int]], cancelled: Iterable[Sequence[int]], block_size: int
) -> _Prefix:
    root = _Prefix()

    def add(cached: Tokens) -> _Prefix:
        node = root
        for at in range(0, len(cached), block_size):
            tokens = cached[at : at + block_size]
            node = node.following.get(tokens) or node.following.setdefault(tokens, _Prefix())
        return node

    for sequence in sequences:
        add(tuple(sequence[:-1]))  # the last token never goes through the model
    for sequence in cancelled:
        whole = len(sequence) - len(sequence) % block_size
        add(tuple(sequence[:whole])).open_ends.append(tuple(sequence[whole:]))
    return root


class _Replay:
    def __init__(self, root: _Prefix, block_size: int, strict: bool, known_from: int) -> None:
        self.block_size, self.strict, self.tally = block_size, strict, Tally()
        self.known_from = known_from
        self.complete = True  # no event was dropped
        self.next_id = self.pool_size = 0
        self.prefixes: dict[Hash | None, _Prefix] = {None: root}
        self.contents: dict[Hash, tuple[Hash | None, Tokens]] = {}
        self.hashes: dict[tuple[Hash | None, Tokens], Hash] = {}
        self.present: dict[Hash, bool] = {}  # as far as is known since the last gap
        self.live_children: dict[Hash, set[Hash]] = {}  # of each live full block

    def apply(self, event: Event) -> None:
        if event.id >= self.known_from > self.next_id - 1:
            self.tally = Tally()  # so that it counts what the known requests did
        self._count(event)
        if isinstance(event, Created):
            self.pool_size += event.blocks
        elif isinstance(event, Stored):
            parent = event.parent
            for block, tokens in event.chain:
                self._store(parent, block, tokens)
                parent = block
        elif isinstance(event, Removed):
            for block in event.hashes:
                self._remove(block)

    def _count(self, event: Event) -> None:
        if event.id < self.next_id:
            raise _Broken(f"ids must rise, and this follows {self.next_id - 1}")
        if event.id == 0 and not isinstance(event, Created):
            raise _Broken("the first event must be `created`")
        if event.id > self.next_id:
            self.tally.gaps += 1
            self.complete = False
            self.present.clear()
            self.strict = False
        self.next_id = event.id + 1

    def _store(self, parent: Hash | None, block: Hash, tokens: Tokens) -> None:
        if not 0 < len(tokens) <= self.block_size:
            raise _Broken(f"block {block} has {len(tokens)} tokens")
        if parent is not None:
            self._require_present(parent, "the parent")
            if parent in self.contents and len(self.contents[parent][1]) < self.block_size:
                raise _Broken(f"the partial block {parent} must be a leaf, and has a child")
        self._name(parent, block, tokens)
        self._follow(parent, block, tokens)
        self.present[block] = True
        self.tally.stored += 1
        self.tally.partial += len(tokens) < self.block_size
        if self.strict and len(tokens) == self.block_size:
            self._add_live(parent, block)

    def _name(self, parent: Hash | None, block: Hash, tokens: Tokens) -> None:
        content = parent, tokens
        if self.contents.setdefault(block, content) != content:
            raise _Broken(f"hash {block} was stored before with another parent or other tokens")
        if self.hashes.setdefault(content, block) != block:
            raise _Broken(f"block {block} was stored before as {self.hashes[content]}")

    def _follow(self, parent: Hash | None, block: Hash, tokens: Tokens) -> None:
        if (prefix := self.prefixes.get(parent)) is None:
            return  # its parent's event was dropped, or its parent's tokens are unknown
        if tokens in prefix.following:
            self.prefixes[block] = prefix.following[tokens]
        elif self.next_id > self.known_from and not prefix.may_continue_with(tokens):
            raise _Broken(f"no request has the tokens of block {block} after those of its parent")

    def _add_live(self, parent: Hash | None, block: Hash) -> None:
        if block in self.live_children:
            raise _Broken(f"block {block} is stored while it is in the tree")
        self.live_children[block] = set()
        if parent in self.live_children:
            self.live_children[parent].add(block)
        if len(self.live_children) > self.pool_size:
            raise _Broken(f"the tree has more full blocks than the pool's {self.pool_size}")

    def _remove(self, block: Hash) -> None:
        self._require_present(block, "the removed block")
        self.present[block] = False
        self.tally.removed += 1
        subtree = [block]
        while subtree:
            subtree += self.live_children.pop(subtree.pop(), ())

    def _require_present(self, block: Hash, role: str) -> None:
        if not self.present.get(block, not self.complete):
            state = "was removed" if block in self.present else "was never stored"
            raise _Broken(f"{role}, {block}, {state}")
