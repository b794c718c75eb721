"""The PyTorch backend's private `KVCacheManager`, which can be driven with no model."""

from trtllm_gate.simulator.api import options, startup
from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.runtime.cache import Cache
from trtllm_gate.simulator.runtime.job import Job, Sequence
from trtllm_gate.simulator.runtime.memory import Memory
from trtllm_gate.standins.bindings.enums import CacheType
from trtllm_gate.standins.bindings.runtime_options import SamplingConfig
from trtllm_gate.standins.kv.cache import CacheSettings, KvCacheStats


class Mapping:
    pass


class LlmRequest:
    def __init__(
        self,
        *,
        request_id: int,
        max_new_tokens: int,
        input_tokens: list[int],
        sampling_config: SamplingConfig,
        is_streaming: bool,
    ) -> None:
        self._sequence = Sequence(Job(input_tokens, max_new_tokens, id=request_id), 0, {0})

    def pause(self, max_input_len: int) -> None:
        del self._sequence.beams[0].tokens[max_input_len:]


class _Manager:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def add_sequence(
        self, request_id: int, length: int, beams: int, request: LlmRequest, /
    ) -> None:
        self._memory.reserve(request._sequence)
        request._sequence.cached = length


class KVCacheManager:
    impl: _Manager

    def __init__(
        self,
        kv_cache_config: options.LlmKvCacheConfig,
        kv_cache_type: CacheType,
        *,
        num_layers: int,
        num_kv_heads: int,
        head_dim: int,
        tokens_per_block: int,
        max_seq_len: int,
        max_batch_size: int,
        mapping: Mapping,
    ) -> None:
        shape = {"num_hidden_layers": num_layers, "num_attention_heads": num_kv_heads}
        config = shape | {"hidden_size": num_kv_heads * head_dim}
        engine = Engine(config, {"tokens_per_block": tokens_per_block}, {})
        reuse = kv_cache_config.enable_block_reuse, startup.reuses_parts(kv_cache_config)
        self._memory = Memory(
            Cache(engine, CacheSettings(kv_cache_config.max_tokens, *reuse)), None, pytorch=True
        )
        self.impl = _Manager(self._memory)

    def free_resources(self, request: LlmRequest) -> None:
        self._memory.finish(request._sequence)

    def get_kv_cache_stats(self) -> KvCacheStats:
        return self._memory.cache.stats()

    def shutdown(self) -> None:
        del self.impl, self._memory
