"""KV cache events, with the bindings' names."""

import threading
from collections import deque
from dataclasses import dataclass

from trtllm_gate.standins.errors import log


@dataclass
class UniqueToken:
    token_id: int
    token_extra_id: int


@dataclass
class KVCacheCreatedData:
    num_blocks_per_cache_level: list[int]


@dataclass
class KVCacheStoredBlockData:
    block_hash: int
    tokens: list[UniqueToken]
    cache_level: int = 0
    priority: int = 35


@dataclass
class KVCacheStoredData:
    parent_hash: int | None
    blocks: list[KVCacheStoredBlockData]


@dataclass
class KVCacheRemovedData:
    block_hashes: list[int]


@dataclass
class KVCacheEventDiffInt:
    old_value: int
    new_value: int


@dataclass
class KVCacheUpdatedData:
    """A block moved between the GPU, which is level 0, and the host."""

    block_hash: int
    cache_level: KVCacheEventDiffInt
    priority: None = None


EventData = KVCacheCreatedData | KVCacheStoredData | KVCacheRemovedData | KVCacheUpdatedData


@dataclass
class KVCacheEvent:
    event_id: int
    data: EventData


class EventQueue:
    """Events are handed over at the end of a step. When it is full, the oldest are dropped."""

    def __init__(self, size: int) -> None:
        self._pending: list[KVCacheEvent] = []
        self._ready: deque[KVCacheEvent] = deque(maxlen=size)
        self._arrived = threading.Condition()
        self._next_id = 0

    def add(self, data: EventData) -> None:
        if not self._ready.maxlen:
            return
        last = self._pending[-1].data if self._pending else None
        if isinstance(data, KVCacheRemovedData) and isinstance(last, KVCacheRemovedData):
            last.block_hashes += data.block_hashes
        else:
            self._pending.append(KVCacheEvent(self._next_id, data))
            self._next_id += 1

    def flush(self) -> None:
        with self._arrived:
            if 0 < (size := self._ready.maxlen or 0) < len(self._ready) + len(self._pending):
                log("WARNING", f"Event queue is at its size, {size}. Events have been discarded.")
            self._ready.extend(self._pending)
            self._pending = []
            self._arrived.notify_all()

    def take(self, seconds: float | None) -> list[KVCacheEvent]:
        with self._arrived:
            self._arrived.wait_for(lambda: self._ready, seconds)
            events = list(self._ready)
            self._ready.clear()
            return events
