"""The classes at the top of `bindings` that describe a model, its GPUs and its sampling."""

import time
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

from trtllm_gate.standins.bindings import request_options
from trtllm_gate.standins.bindings.conversion import Unsigned64
from trtllm_gate.standins.bindings.enums import DataType, KVCacheType, LayerType
from trtllm_gate.standins.bindings.struct import Struct, field
from trtllm_gate.standins.errors import check

EXECUTOR_NAMES = {"min_length": "min_tokens", "random_seed": "seed"}


class SamplingConfig(Struct):
    """The runtime's form, with a list for each option: one value for each request of a batch."""

    beam_width: int = 1
    num_return_sequences: int | None = None
    temperature: list[float] | None = None
    min_length: list[int] | None = None
    repetition_penalty: list[float] | None = None
    presence_penalty: list[float] | None = None
    frequency_penalty: list[float] | None = None
    prompt_ignore_length: list[int] | None = None
    top_k: list[int] | None = None
    top_p: list[float] | None = None
    random_seed: list[Unsigned64] | None = None
    top_p_decay: list[float] | None = None
    top_p_min: list[float] | None = None
    top_p_reset_ids: list[int] | None = None
    beam_search_diversity_rate: list[float] | None = None
    length_penalty: list[float] | None = None
    early_stopping: list[int] | None = None
    no_repeat_ngram_size: list[int] | None = None
    min_p: list[float] | None = None
    beam_width_array: list[list[int]] | None = None

    def __init__(self, beam_width: int | request_options.SamplingConfig = 1) -> None:
        if not isinstance(beam_width, request_options.SamplingConfig):
            super().__init__(beam_width)
            return
        source = beam_width
        super().__init__(source.beam_width, source.num_return_sequences)
        for name in list(self.__fields__)[2:]:
            value = getattr(source, EXECUTOR_NAMES.get(name, name))
            if value is not None:
                setattr(self, name, [value])


class WorldConfig(Struct):
    tensor_parallelism: int = 1
    pipeline_parallelism: int = 1
    context_parallelism: int = 1
    rank: int = 0
    gpus_per_node: int = 1
    device_ids: list[int] | None = None
    enable_attention_dp: bool = False

    @property
    def size(self) -> int:
        return self.tensor_parallelism * self.pipeline_parallelism * self.context_parallelism

    @staticmethod
    def mpi(
        gpus_per_node: int = 1,
        tensor_parallelism: int | None = None,
        pipeline_parallelism: int | None = None,
    ) -> "WorldConfig":
        ranks = (tensor_parallelism or 1) * (pipeline_parallelism or 1)
        check(ranks == 1, "mpiSize == tp * pp * cp")
        return WorldConfig(gpus_per_node=gpus_per_node)


class ModelConfig(Struct):
    vocab_size: int
    layers: int
    attention_layers: int
    num_heads: int
    hidden_size: int
    data_type: DataType
    head_size: int
    num_kv_heads_per_layer: list[int]
    layer_types: list[LayerType] = field([])
    mlp_hidden_size: int = 0
    tokens_per_block: int = 64
    max_batch_size: int = 0
    max_beam_width: int = 0
    max_prompt_embedding_table_size: int = 0
    max_lora_rank: int = 0
    lora_modules: list[Any] = field([])
    kv_cache_type: KVCacheType = KVCacheType.CONTINUOUS
    use_gpt_attention_plugin: bool = False
    use_lora_plugin: bool = False
    use_packed_input: bool = False
    use_cross_attention: bool = False
    compute_context_logits: bool = False
    compute_generation_logits: bool = False

    quant_mode = SimpleNamespace(value=0)

    def __init__(
        self,
        vocab_size: int,
        num_layers: int,
        num_attention_layers: int,
        num_rnn_layers: int,
        num_heads: int,
        hidden_size: int,
        data_type: DataType,
    ) -> None:
        sizes = vocab_size, num_layers, num_attention_layers, num_heads, hidden_size
        kv_heads = [num_heads] * num_attention_layers
        super().__init__(*sizes, data_type, hidden_size // num_heads, kv_heads)

    @property
    def size_per_head(self) -> int:
        return self.head_size

    @size_per_head.setter
    def size_per_head(self, size: int) -> None:
        self.head_size = size

    def num_layers(self) -> int:
        return self.layers

    def num_attention_layers(self) -> int:
        return self.attention_layers

    def num_kv_heads(self, layer_idx: int) -> int:
        return self.num_kv_heads_per_layer[layer_idx]

    def set_num_kv_heads(self, num_kv_heads: int) -> None:
        self.num_kv_heads_per_layer = [num_kv_heads] * self.attention_layers


class PeftCacheManagerConfig(Struct):
    num_host_module_layer: int = 0
    num_device_module_layer: int = 0
    optimal_adapter_size: int = 8
    max_adapter_size: int = 64
    num_put_workers: int = 1
    num_ensure_workers: int = 1
    num_copy_streams: int = 1
    max_pages_per_block_host: int = 24
    max_pages_per_block_device: int = 8
    device_cache_percent: float | None = None
    host_cache_size: Unsigned64 | None = None
    lora_prefetch_dir: str | None = None


class CudaStream(Struct):
    stream_ptr: Unsigned64


class BufferManager(Struct):
    stream: Unsigned64
    trim_pool: bool = False


def steady_clock_now() -> timedelta:
    return timedelta(seconds=time.monotonic())
