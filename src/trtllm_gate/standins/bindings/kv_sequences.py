"""Which blocks each of the release's sequences holds, and what it leaves for reuse."""

from dataclasses import dataclass, field

from trtllm_gate.simulator.kv.cache import BlockCache
from trtllm_gate.simulator.kv.tree import Block, Key
from trtllm_gate.standins.bindings.request import LlmRequest
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.release import at_least


@dataclass
class CachedSequence:
    """Its length is counted here, since under overlap a request learns of its tokens late."""

    length: int
    blocks: list[Block] = field(default_factory=list)
    slid_past: int = 0  # blocks at the front that left the window. They stay in its table.

    @property
    def held(self) -> list[Block]:
        return self.blocks[self.slid_past :]


class Sequences:
    def __init__(self, cache: BlockCache, window: int, longest: int, spare_tokens: int) -> None:
        """`spare_tokens` may be held beyond the window while a prompt is computed."""
        self.cache, self.window, self.spare_tokens = cache, window, spare_tokens
        # Older releases write a long sequence round and round in one window's blocks.
        self.is_cyclic = not at_least("1.1")
        self.slides = window < longest and not self.is_cyclic
        self.prompt_room = (window if self.is_cyclic else max(window, longest)) + spare_tokens
        self.by_id: dict[int, CachedSequence] = {}
        self.missed = 0

    def __getitem__(self, request_id: int) -> CachedSequence:
        check(request_id in self.by_id, f"no sequence for request {request_id}: unordered_map::at")
        return self.by_id[request_id]

    def add(self, request_id: int, length: int, beams: int, request: LlmRequest | None) -> None:
        if beams > 1:
            raise NoStandIn("the KV cache of beam search")
        check(request_id not in self.by_id, "emplaceDone")
        sequence = self.by_id[request_id] = CachedSequence(length)
        if request is None or not self._shares_blocks(sequence):
            self._grow(sequence, min(length, self.prompt_room))
            return
        # The last token is always computed, for its logits.
        reused = self.cache.reuse(sequence.blocks, key_of(request)[: length - 1])
        self.missed += self.cache.blocks_for(length) - len(sequence.blocks)
        self._grow(sequence, length)
        request.set_prepopulated_prompt_len(reused, self.cache.block_size)

    def add_token(self, request_id: int) -> None:
        sequence, size = self[request_id], self.cache.block_size
        sequence.length += 1
        while self.slides and sequence.length - (sequence.slid_past + 1) * size >= self.window:
            self.cache.allocator.release([sequence.blocks[sequence.slid_past]])
            sequence.slid_past += 1
        if not self.is_cyclic or sequence.length <= self.window:
            self._grow(sequence, sequence.length)

    def rewind(self, request_id: int, tokens: int) -> None:
        sequence = self[request_id]
        sequence.length = max(0, sequence.length - tokens)
        self.cache.shrink(sequence.blocks, sequence.length)

    def store_prompt(self, request: LlmRequest) -> None:
        """Its full blocks. As in C++, nobody asks whether they have been computed yet."""
        sequence = self.by_id.get(request.request_id)
        if sequence and not self.slides and self._may_store(sequence, request):
            known = key_of(request)[:-1]
            full = len(known) - len(known) % self.cache.block_size
            self.cache.store(sequence.blocks, known[:full])

    def remove(self, request_id: int, request: LlmRequest | None) -> None:
        """All of the request's tokens but the last are stored, again computed or not."""
        sequence = self.by_id.pop(request_id, None)
        if sequence is None:
            return
        if request is not None and self._may_store(sequence, request):
            self.cache.store(sequence.blocks, key_of(request)[:-1])
        self.cache.allocator.release(sequence.held)

    def _grow(self, sequence: CachedSequence, tokens: int) -> None:
        wanted = self.cache.blocks_for(tokens) - len(sequence.blocks)
        check(wanted <= self.cache.free, "No free block found. This shouldn't happen!")
        self.cache.grow(sequence.blocks, tokens)

    def _shares_blocks(self, sequence: CachedSequence) -> bool:
        has_wrapped = self.is_cyclic and sequence.length >= self.window
        return self.cache.settings.reuse and not has_wrapped and not sequence.slid_past

    def _may_store(self, sequence: CachedSequence, request: LlmRequest) -> bool:
        return self._shares_blocks(sequence) and not request.is_dummy_request


def key_of(request: LlmRequest) -> Key:
    """Requests share blocks only if they have the same adapter and the same salt."""
    scope = request.lora_task_id, getattr(request, "cache_salt_id", None)
    adapter, salt = (-1 if part is None else part for part in scope)
    return tuple([(token, 0, adapter, salt) for token in request.get_tokens(0)])
