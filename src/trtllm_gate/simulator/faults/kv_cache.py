"""Faults of the KV cache and its scheduler."""

import os
from dataclasses import replace
from typing import Any

from trtllm_gate.simulator.api import startup
from trtllm_gate.simulator.api.options import LlmKvCacheConfig
from trtllm_gate.simulator.faults.patch import Healthy, disable, replaces
from trtllm_gate.simulator.runtime.cache import Cache
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.memory import Memory
from trtllm_gate.simulator.runtime.scheduler import Scheduler
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.kv import cache
from trtllm_gate.standins.kv.allocator import Allocator
from trtllm_gate.standins.kv.tree import Block, Key, Tree

PAUSE_LIMIT = 2048


def _rekeying_leaves_a_link() -> None:
    """A block that gets a new key stays its parent's child under the old one too."""

    @replaces(Tree, "link")
    def _(healthy: Healthy, self: Tree, parent: Block, key: Key, block: Block) -> None:
        block.parent = None
        healthy(self, parent, key, block)

    replaces(Tree, "evict")(lambda healthy, self, block: self.remove_children_first(block))


def kv_stale_leaf() -> None:
    """A part-filled block stays in the tree while a request fills it up."""
    _rekeying_leaves_a_link()
    disable(Tree, "take_over")


def kv_pause_cut() -> None:
    """On PyTorch a paused request is cut short before its blocks are stored."""
    _rekeying_leaves_a_link()

    @replaces(Memory, "pause")
    def _(healthy: Healthy, self: Memory, sequence: Sequence) -> None:
        if self.pytorch:
            sequence.cached = min(sequence.cached, PAUSE_LIMIT - 1)
        healthy(self, sequence)


def kv_stale_contents() -> None:
    """A block that matches only in part is taken to match as far as it goes."""

    @replaces(cache, "best_partial_match")
    def _(healthy: Healthy, parent: Block, key: Key) -> Any:
        length, block = healthy(parent, key)
        return (min(len(key), len(block.key)) if length else 0), block


def kv_wrong_parent_hash() -> None:
    """A stored event names the parent's parent."""

    @replaces(Tree, "parent_hash")
    def _(healthy: Healthy, self: Tree, chain: list[Block]) -> Any:
        return healthy(self, [chain[0].parent])


def kv_ignores_parents() -> None:
    """A full block is found by its own tokens, whatever came before them."""

    @replaces(Cache, "store")
    def _(healthy: Healthy, self: Cache, blocks: list[Block], tokens: Key) -> None:
        healthy(self, blocks, tokens)
        for block in blocks[1 : len(tokens) // self.block_size]:
            if block.key and block.key not in self.tree.root.children:
                self.tree.link(self.tree.root, block.key, block)


def kv_offload_loses_contents() -> None:
    @replaces(Allocator, "move")
    def _(healthy: Healthy, self: Allocator, block: Block, spare: Block) -> None:
        block.slot, spare.slot = spare.slot, block.slot


def kv_onboard_race() -> None:
    """A block comes in from the host before the one that makes way for it has been copied out.

    A race is not always lost: this one is in every other round of a run.
    """
    if int(os.environ.get("TRTLLM_GATE_ROUND", "1")) % 2 == 0:
        return

    @replaces(Allocator, "_onboard")
    def _(healthy: Healthy, self: Allocator, block: Block) -> None:
        victim = next(iter(self.idle))
        self.pool.copy_slots([block.slot], [victim.slot])
        healthy(self, block)


def kv_offload_miscounts() -> None:
    """An offloaded block is counted as free on both levels."""

    @replaces(Cache, "stats")
    def _(healthy: Healthy, self: Cache) -> Any:
        stats, allocator = healthy(self), self.allocator
        moved = max(0, allocator.allocated - allocator.size) if allocator.host_size else 0
        free = stats.free_num_blocks + moved
        return replace(stats, free_num_blocks=free, used_num_blocks=stats.max_num_blocks - free)


def kv_children_leak() -> None:
    """The request's last sequence to be made keeps one of its blocks."""

    @replaces(Memory, "release")
    def _(healthy: Healthy, self: Memory, sequence: Sequence) -> None:
        if sequence.finished and 0 < sequence.index == sequence.job.slots - 1:
            del sequence.beams[0].blocks[-1:]
        healthy(self, sequence)


def chunk_over_budget() -> None:
    """Each chunk gets the whole token budget, whatever else is in the step."""

    @replaces(Scheduler, "shares")
    def _(healthy: Healthy, self: Scheduler, sequences: list[Sequence]) -> Any:
        if not self.settings.chunked:
            return healthy(self, sequences)
        shares = {s: share for one in sequences for s, share in healthy(self, [one]).items()}
        check(sum(shares.values()) <= self.settings.max_num_tokens, "total_num_tokens is too large")
        return shares


def kv_partial_reuse_stays_on() -> None:
    """PyTorch's binding leaves out an argument, so the next one takes the place of this switch."""

    @replaces(startup, "reuses_parts")
    def _(healthy: Healthy, config: Any) -> Any:
        if isinstance(config, LlmKvCacheConfig):
            return config.copy_on_partial_reuse
        return healthy(config)


def kv_stores_unread_chunks() -> None:
    """A request that ends or is paused between two chunks stores all of its prompt."""

    @replaces(Memory, "finish")
    def _(healthy: Healthy, self: Memory, sequence: Sequence) -> None:
        if sequence.started and not sequence.generating:
            sequence.cached = sequence.length - 1
        healthy(self, sequence)


def kv_admits_too_many() -> None:
    """The scheduler counts a prompt's last block as reusable, though its last token never is."""

    @replaces(Scheduler, "blocks_wanted")
    def _(healthy: Healthy, self: Scheduler, sequence: Sequence) -> Any:
        wanted, size, block = healthy(self, sequence), self.cache.block_size, self.cache.tree.root
        key = () if sequence.started else sequence.key(sequence.length)
        for at in range(0, len(key) - size + 1, size):
            child = block.children.get(key[at : at + size])
            if child is None or not child.users:
                break
            wanted, block = wanted - 1, child
        return wanted
