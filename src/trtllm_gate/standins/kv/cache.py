"""The KV cache manager: which blocks a sequence gets, and what it leaves for reuse."""

from dataclasses import dataclass

from trtllm_gate.standins.kv.allocator import Allocator, Slots
from trtllm_gate.standins.kv.events import EventQueue, KVCacheCreatedData
from trtllm_gate.standins.kv.tree import Block, Key, Tree, best_partial_match


@dataclass(frozen=True)
class CacheSettings:
    max_tokens: int
    reuse: bool = False
    partial_reuse: bool = False
    host_bytes: int = 0
    event_buffer: int = 0
    v2: bool = False
    copy_on_partial_reuse: bool = True


@dataclass
class KvCacheStats:
    max_num_blocks: int
    free_num_blocks: int
    used_num_blocks: int
    tokens_per_block: int
    alloc_total_blocks: int
    reused_blocks: int


class BlockCache:
    """The blocks of one cache. It knows nothing of models, or of how its memory is laid out."""

    def __init__(
        self,
        slots: Slots,
        settings: CacheSettings,
        *,
        block_size: int,
        host_size: int,
        evicts_children_first: bool,
    ) -> None:
        self.settings, self.block_size = settings, block_size
        size = self.blocks_for(settings.max_tokens)
        self.events = EventQueue(settings.event_buffer)
        self.tree = Tree(self.events, evicts_children_first)
        self.allocator = Allocator(slots, self.tree, size, host_size)
        self.reused = 0
        self.events.add(KVCacheCreatedData([size, host_size]))
        self.events.flush()

    @property
    def free(self) -> int:
        return len(self.allocator.idle)

    def blocks_for(self, tokens: int) -> int:
        return -(-tokens // self.block_size)

    def grow(self, blocks: list[Block], tokens: int) -> None:
        while len(blocks) < self.blocks_for(tokens):
            blocks.append(self.allocator.new())

    def shrink(self, blocks: list[Block], tokens: int) -> None:
        self.allocator.release(blocks[self.blocks_for(tokens) :])
        del blocks[self.blocks_for(tokens) :]

    def reuse(self, blocks: list[Block], tokens: Key) -> int:
        """Fill the empty `blocks` with the longest cached prefix of `tokens`; give its length."""
        parent, length = self.tree.root, 0
        for key in self._keys(tokens):
            if len(key) < self.block_size or key not in parent.children:
                length += self._reuse_part(blocks, parent, key)
                break
            parent = self.allocator.hold(parent.children[key])
            blocks.append(parent)
            length += len(key)
        self.reused += len(blocks)
        return length

    def first_uncached(self, tokens: Key) -> Key | None:
        """`tokens` up to the end of their first full block that is not cached, if there is one."""
        parent = self.tree.root
        for end in range(self.block_size, len(tokens) + 1, self.block_size):
            child = parent.children.get(tokens[end - self.block_size : end])
            if child is None:
                return tokens[:end]
            parent = child
        return None

    def store(self, blocks: list[Block], tokens: Key) -> None:
        self.tree.store(self._keys(tokens), blocks)

    def stats(self) -> KvCacheStats:
        """The total includes host blocks and the free count does not, as upstream has it."""
        total, allocated = self.allocator.size + self.allocator.host_size, self.allocator.allocated
        used = total - self.free
        return KvCacheStats(total, self.free, used, self.block_size, allocated, self.reused)

    def copy_of(self, source: Block) -> Block:
        slots = self.allocator.pool
        contents = slots.slot(source.slot).clone()  # allocating may evict the source
        block = self.allocator.new()
        slots.slot(block.slot).copy_(contents)
        return block

    def _reuse_part(self, blocks: list[Block], parent: Block, key: Key) -> int:
        length, source = len(key), parent.children.get(key)
        if source is None and self.settings.partial_reuse:
            length, source = best_partial_match(self._open_to_partial_reuse(parent), key)
        if source is None or not length:
            return 0
        if source.users or source.children:
            blocks.append(self.copy_of(source))
        else:
            self.tree.take_over(source)
            blocks.append(self.allocator.hold(source))
        return length

    def _open_to_partial_reuse(self, parent: Block) -> Block:
        """Without copying, only the children that can be taken over count."""
        if self.settings.copy_on_partial_reuse:
            return parent
        idle = {key: b for key, b in parent.children.items() if not b.users and not b.children}
        return Block(parent.slot, children=idle)

    def _keys(self, tokens: Key) -> list[Key]:
        return [tokens[at : at + self.block_size] for at in range(0, len(tokens), self.block_size)]
