"""Priorities of cached blocks. The lowest goes first, and among equals the least recently used."""

from collections import OrderedDict
from typing import Any

from trtllm_gate.standins.bindings.request_options import DEFAULT_PRIORITY, KvCacheRetentionConfig
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.kv.allocator import Allocator
from trtllm_gate.standins.kv.cache import BlockCache
from trtllm_gate.standins.kv.tree import Block


class _Allocator(Allocator):
    def __init__(self, plain: Allocator) -> None:
        super().__init__(plain.pool, plain.tree, plain.size, plain.host_size)
        self.priorities: dict[Block, int] = {}

    def priority(self, block: Block) -> int:
        return self.priorities.get(block, DEFAULT_PRIORITY)

    def new(self) -> Block:
        block = super().new()
        self.priorities.pop(block, None)
        return block

    def release(self, blocks: list[Block]) -> None:
        super().release(blocks)
        if self.priorities:
            self.idle = OrderedDict.fromkeys(sorted(self.idle, key=self.priority))


class RetainingCache(BlockCache):
    allocator: _Allocator

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.allocator = _Allocator(self.allocator)

    def retain(self, prompt: list[Block], config: KvCacheRetentionConfig) -> None:
        """A block is in a range if its first token is. Any other keeps its priority."""
        if self.allocator.host_size or self.settings.event_buffer:
            raise NoStandIn("a retention with a host cache or with events")
        (tokens,) = config.token_range_retention_configs
        for index, block in enumerate(prompt):
            first = index * self.block_size
            if tokens.token_start <= first and (
                tokens.token_end is None or first < tokens.token_end
            ):
                self.allocator.priorities[block] = tokens.priority

    def copy_of(self, source: Block) -> Block:
        priority = self.allocator.priorities.get(source)
        block = super().copy_of(source)
        if priority is not None:
            self.allocator.priorities[block] = priority
        return block
