"""Hands out blocks, least recently used first, and moves cached ones to and from the host."""

from collections import OrderedDict
from typing import Protocol

from torch import Tensor

from trtllm_gate.standins.errors import check
from trtllm_gate.standins.kv.tree import Block, Tree


class Slots(Protocol):
    """The memory of the blocks, however it is laid out."""

    def slot(self, number: int) -> Tensor: ...

    def copy_slots(self, sources: list[int], targets: list[int]) -> None: ...


class Allocator:
    """Slots from `size` upwards stand for host memory. A cached block with no user is idle."""

    def __init__(self, pool: Slots, tree: Tree, size: int, host_size: int) -> None:
        self.pool, self.tree, self.size, self.host_size = pool, tree, size, host_size
        self.idle = OrderedDict.fromkeys(Block(slot) for slot in range(size))
        self.idle_on_host = OrderedDict.fromkeys(Block(size + n) for n in range(host_size))
        self.allocated = 0
        self.allocated_empty = 0  # of those, the blocks that had never been cached

    def new(self) -> Block:
        check(self.idle, "No free block found. This shouldn't happen!")
        block = next(iter(self.idle))
        if not block.key:
            self.allocated_empty += 1
        if block.parent is not None and self.idle_on_host:
            block = self._offload(block)
        self.tree.evict(block)
        self.allocated += 1
        return self.hold(block)

    def hold(self, block: Block) -> Block:
        block.users += 1
        self._queue(block).pop(block, None)
        if block.slot >= self.size:
            self._onboard(block)
        return block

    def release(self, blocks: list[Block]) -> None:
        for block in reversed(blocks):
            block.users -= 1
            if not block.users:
                self._queue(block)[block] = None

    def move(self, block: Block, spare: Block) -> None:
        """Put the contents of `block` into the slot of `spare`, and swap their slots."""
        self.pool.copy_slots([block.slot], [spare.slot])
        block.slot, spare.slot = spare.slot, block.slot

    def _offload(self, block: Block) -> Block:
        spare, _ = self.idle_on_host.popitem(last=False)
        self.tree.evict(spare)
        del self.idle[block]
        self.move(block, spare)
        self.tree.report_move(block, 0, 1)
        self.idle_on_host[block] = None
        return spare

    def _onboard(self, block: Block) -> None:
        spare = self.new()
        self.move(block, spare)
        self.tree.report_move(block, 1, 0)
        self.release([spare])

    def _queue(self, block: Block) -> OrderedDict[Block, None]:
        return self.idle if block.slot < self.size else self.idle_on_host
