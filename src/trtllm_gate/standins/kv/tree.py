"""The reuse tree: a block's children are the cached blocks that may follow it."""

from dataclasses import dataclass, field

from trtllm_gate.standins.errors import check
from trtllm_gate.standins.kv import events

# A block's tokens. Each comes with its extra id, and then whatever else its keys depend on.
Key = tuple[tuple[int, ...], ...]


@dataclass(eq=False)
class Block:
    slot: int
    key: Key = ()
    hash: int = 0
    parent: "Block | None" = None
    children: dict[Key, "Block"] = field(default_factory=dict)
    users: int = 0


class Tree:
    def __init__(self, queue: events.EventQueue, evicts_children_first: bool) -> None:
        self.root = Block(slot=-1)
        self.events = queue
        self.evicts_children_first = evicts_children_first

    def store(self, keys: list[Key], blocks: list[Block]) -> None:
        """Link in those of a sequence's blocks whose tokens the tree does not have yet."""
        parent, stored = self.root, []
        for key, block in zip(keys, blocks, strict=False):
            if key not in parent.children:
                self.link(parent, key, block)
                stored.append(block)
            parent = parent.children[key]
        if stored:
            chain = [events.KVCacheStoredBlockData(b.hash, _tokens(b.key)) for b in stored]
            self.events.add(events.KVCacheStoredData(self.parent_hash(stored), chain))

    def parent_hash(self, chain: list[Block]) -> int | None:
        parent = chain[0].parent
        return None if parent is None or parent is self.root else parent.hash

    def link(self, parent: Block, key: Key, block: Block) -> None:
        self.unlink(block)
        block.key, block.parent, block.hash = key, parent, hash((parent.hash, key)) % 2**64
        parent.children[key] = block

    def unlink(self, block: Block) -> None:
        if block.parent is not None:
            block.parent.children.pop(block.key, None)
            block.parent = None

    def take_over(self, leaf: Block) -> None:
        """A sequence will overwrite the rest of an idle leaf. No event tells of this."""
        self.unlink(leaf)

    def evict(self, block: Block) -> None:
        if self.evicts_children_first:
            self.remove_children_first(block)
        else:
            self.report_removal(block)
            self.detach(block)

    def remove_children_first(self, block: Block) -> None:
        for child in list(block.children.values()):
            self.remove_children_first(child)
        self.report_removal(block)
        check(not block.children, "isLeaf() (batch_manager/kvCacheManager.cpp)")
        self.unlink(block)

    def detach(self, block: Block) -> None:
        for child in list(block.children.values()):
            self.detach(child)
        self.unlink(block)

    def report_move(self, block: Block, old_level: int, new_level: int) -> None:
        if block.parent is not None:
            change = events.KVCacheEventDiffInt(old_level, new_level)
            self.events.add(events.KVCacheUpdatedData(block.hash, change))

    def report_removal(self, block: Block) -> None:
        if block.parent is not None:
            self.events.add(events.KVCacheRemovedData([block.hash]))


def best_partial_match(parent: Block, key: Key) -> tuple[int, Block | None]:
    """The child that starts with most of `key`, and how many tokens that is."""
    matches = [(_common_prefix(key, theirs), child) for theirs, child in parent.children.items()]
    return max(matches, key=lambda match: match[0], default=(0, None))


def _common_prefix(left: Key, right: Key) -> int:
    shorter = min(len(left), len(right))
    return next((at for at in range(shorter) if left[at] != right[at]), shorter)


def _tokens(key: Key) -> list[events.UniqueToken]:
    return [events.UniqueToken(*token[:2]) for token in key]
