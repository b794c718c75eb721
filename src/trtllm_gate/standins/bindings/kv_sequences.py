"""Which blocks each of the release's sequences holds, and what it leaves for reuse."""

from dataclasses import dataclass, field

from trtllm_gate.standins import differences
from trtllm_gate.standins.bindings.kv_retention import RetainingCache
from trtllm_gate.standins.bindings.request import LlmRequest
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kv.tree import Block, Key


@dataclass
class CachedSequence:
    """Its length is counted here, since under overlap a request learns of its tokens late."""

    length: int
    shared: int  # blocks at the front that all beams have in common
    other_beams: list[list[Block]]  # what each beam but the first has after those
    blocks: list[Block] = field(default_factory=list)
    slid_past: int = 0  # blocks at the front that left the window. They stay in its table.

    @property
    def held(self) -> list[Block]:
        own = [block for beam in self.other_beams for block in beam]
        return self.blocks[self.slid_past :] + own

    @property
    def beams(self) -> list[list[Block]]:
        return [self.blocks, *(self.blocks[: self.shared] + own for own in self.other_beams)]


class Sequences:
    def __init__(self, cache: RetainingCache, window: int, longest: int, spare_tokens: int) -> None:
        """`spare_tokens` may be held beyond the window while a prompt is computed."""
        self.cache, self.window, self.spare_tokens = cache, window, spare_tokens
        self.is_cyclic = differences.current().has_cyclic_window
        self.slides = window < longest and not self.is_cyclic
        self.prompt_room = (window if self.is_cyclic else max(window, longest)) + spare_tokens
        self.by_id: dict[int, CachedSequence] = {}
        self.missed = 0

    def __getitem__(self, request_id: int) -> CachedSequence:
        check(request_id in self.by_id, f"no sequence for request {request_id}: unordered_map::at")
        return self.by_id[request_id]

    def add(self, request_id: int, length: int, beams: int, request: LlmRequest | None) -> None:
        check(request_id not in self.by_id, "emplaceDone")
        shared = self.shared_blocks(length)
        sequence = CachedSequence(length, shared, [[] for _ in range(beams - 1)])
        self.by_id[request_id] = sequence
        if request is None or not self._shares_blocks(sequence):
            self._grow(sequence, min(length, self.prompt_room))
            return
        # The last token is always computed, for its logits.
        reusable = length - 1 if beams == 1 else shared * self.cache.block_size
        reused = self.cache.reuse(sequence.blocks, key_of(request)[:reusable])
        self.missed += self.cache.blocks_for(length) - len(sequence.blocks)
        self._grow(sequence, length)
        if retention := request.kv_cache_retention_config:
            if reused % self.cache.block_size or sequence.other_beams:
                raise NoStandIn("a retention with beams, or with a block that is reused in part")
            self.cache.retain(sequence.blocks, retention)
        request.set_prepopulated_prompt_len(reused, self.cache.block_size)

    def shared_blocks(self, prompt_length: int) -> int:
        """Beams share all of a prompt's blocks but its last."""
        return (prompt_length - 1) // self.cache.block_size

    def add_token(self, request_id: int) -> None:
        sequence, size = self[request_id], self.cache.block_size
        sequence.length += 1
        while self.slides and sequence.length - (sequence.slid_past + 1) * size >= self.window:
            check(not sequence.other_beams, "detachBlock does not support beamWidth > 1 now.")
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
        if request is not None and not sequence.other_beams and self._may_store(sequence, request):
            self.cache.store(sequence.blocks, key_of(request)[:-1])
        self.cache.allocator.release(sequence.held)

    def _grow(self, sequence: CachedSequence, tokens: int) -> None:
        self.cache.grow(sequence.blocks, tokens)
        for own in sequence.other_beams:
            self.cache.grow(own, tokens - sequence.shared * self.cache.block_size)

    def _shares_blocks(self, sequence: CachedSequence) -> bool:
        has_wrapped = self.is_cyclic and sequence.length >= self.window
        return self.cache.settings.reuse and not has_wrapped and not sequence.slid_past

    def _may_store(self, sequence: CachedSequence, request: LlmRequest) -> bool:
        return self._shares_blocks(sequence) and not request.is_dummy_request


def key_of(request: LlmRequest) -> Key:
    """Requests share blocks only if they have the same adapter, salt and images."""
    scope = request.lora_task_id, request.cache_salt_id
    adapter, salt = (-1 if part is None else part for part in scope)
    key = [(token, 0, adapter, salt) for token in request.get_tokens(0)]
    images = request.multimodal_hashes, request.multimodal_positions, request.multimodal_lengths
    for digest, start, length in zip(*(each or () for each in images), strict=True):
        marked = key[start : start + length]
        key[start : start + length] = [(t, hash(tuple(digest)), adapter, salt) for t, *_ in marked]
    return tuple(key)
