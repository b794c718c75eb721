"""KV cache events in one form, whether they came as binding objects or as the LLM's JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Hash = int | str
Tokens = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Created:
    id: int
    blocks: int


@dataclass(frozen=True, slots=True)
class Stored:
    id: int
    parent: Hash | None
    chain: tuple[tuple[Hash, Tokens], ...]


@dataclass(frozen=True, slots=True)
class Removed:
    id: int
    hashes: tuple[Hash, ...]


@dataclass(frozen=True, slots=True)
class Updated:
    id: int


Event = Created | Stored | Removed | Updated


def from_binding(event: Any) -> Event:
    data = event.data
    match type(data).__name__:
        case "KVCacheCreatedData":
            return Created(event.event_id, sum(data.num_blocks_per_cache_level))
        case "KVCacheStoredData":
            chain = ((b.block_hash, tuple(t.token_id for t in b.tokens)) for b in data.blocks)
            return Stored(event.event_id, data.parent_hash, tuple(chain))
        case "KVCacheRemovedData":
            return Removed(event.event_id, tuple(data.block_hashes))
    return Updated(event.event_id)


def from_json(event: Mapping[str, Any]) -> Event:
    data = event["data"]
    match data["type"]:
        case "created":
            return Created(event["event_id"], sum(data["num_blocks_per_cache_level"]))
        case "stored":
            blocks = data["blocks"]
            chain = ((b["block_hash"], tuple(t["token_id"] for t in b["tokens"])) for b in blocks)
            return Stored(event["event_id"], data["parent_hash"], tuple(chain))
        case "removed":
            return Removed(event["event_id"], tuple(data["block_hashes"]))
    return Updated(event["event_id"])
