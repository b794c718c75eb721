"""Small requests and cache managers of the stand-in bindings, with blocks of four tokens."""

from trtllm_gate.standins.bindings import request_options, runtime_options
from trtllm_gate.standins.bindings.enums import DataType, LlmRequestState
from trtllm_gate.standins.bindings.kv_manager import KVCacheEventManager, KVCacheManager
from trtllm_gate.standins.bindings.request import LlmRequest

BLOCK = 4
KV_HEADS, HEAD_SIZE, LAYERS = 2, 32, 2


def request_of(request_id, prompt, max_new_tokens=4, *, sampling=None, streaming=False, **options):
    config = runtime_options.SamplingConfig(request_options.SamplingConfig(**sampling or {}))
    return LlmRequest(request_id, max_new_tokens, list(prompt), config, streaming, **options)


def manager_of(blocks=8, host_blocks=0, *, longest=32, window=None, **options):
    given = {
        "num_kv_heads_per_layer": [KV_HEADS] * LAYERS,
        "size_per_head": HEAD_SIZE,
        "tokens_per_block": BLOCK,
        "blocks_per_window": {window or longest: (blocks, host_blocks)},
        "max_num_sequences": 8,
        "max_beam_width": 1,
        "max_attention_window_vec": [window or longest],
        "temp_attention_window_inputs": None,
        "dtype": DataType.FLOAT,
        "sink_token_length": 0,
        "stream": 0,
        "max_sequence_length": longest,
        "enable_block_reuse": True,
        "event_manager": KVCacheEventManager(100),
    }
    return KVCacheManager(**given | options)


def admit(manager, request):
    beams = request.sampling_config.beam_width
    manager.add_sequence(request.request_id, request.prompt_len, beams, request)
    return request


def generating(manager, request):
    admit(manager, request).move_to_next_context_chunk()
    request.state = LlmRequestState.GENERATION_IN_PROGRESS
    request.add_new_token(0, 0)
    return request
