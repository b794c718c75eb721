"""The KV cache of one of the simulator's engines."""

import math

from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.network.pool import Pool
from trtllm_gate.standins.kv.cache import BlockCache, CacheSettings


class Cache(BlockCache):
    def __init__(self, engine: Engine, settings: CacheSettings) -> None:
        block_size: int = engine.limits["tokens_per_block"]
        token_bytes = len(engine.layers) * 2 * engine.kv_heads * engine.head_size * 2
        host_size = settings.host_bytes // (token_bytes * block_size)
        size = math.ceil(settings.max_tokens / block_size)
        self.pool = Pool(engine, size + host_size, block_size)
        super().__init__(
            self.pool,
            settings,
            block_size=block_size,
            host_size=host_size,
            evicts_children_first=True,
        )
