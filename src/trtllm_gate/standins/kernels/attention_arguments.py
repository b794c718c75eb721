"""The parameters of the attention operator, which the release passes by position."""

from types import SimpleNamespace
from typing import Any

from trtllm_gate.standins.errors import NoStandIn

_SHAPE = """
    is_fused_qkv update_kv_cache predicted_tokens_per_seq layer_idx num_heads num_kv_heads head_size
    tokens_per_block max_num_requests max_context_length attention_window_size sink_token_length
    beam_width mask_type quant_mode q_scaling position_embedding_type rotary_embedding_dim
    rotary_embedding_base rotary_embedding_scale_type rotary_embedding_scales
    rotary_embedding_max_position_info use_paged_context_fmha attention_input_type is_mla_enable
"""
_POOL_AND_ROTARY = """
    host_kv_cache_pool_pointers host_kv_cache_pool_mapping cache_indirection kv_scale_orig_quant
    kv_scale_quant_orig out_scale rotary_inv_freq rotary_cos_sin latent_cache q_pe block_ids_per_seq
"""
_LATENT = """
    q_lora_rank kv_lora_rank qk_nope_head_dim qk_rope_head_dim v_head_dim mrope_rotary_cos_sin
    mrope_position_deltas
"""
_SPECULATION = """
    attention_chunk_size softmax_stats_tensor spec_decoding_bool_params spec_decoding_tensor_params
"""

RELEASE_1_0 = f"""
    q k v output output_sf out_dtype workspace sequence_length host_past_key_value_lengths
    context_lengths host_context_lengths host_request_types kv_cache_block_offsets
    host_kv_cache_block_offsets {_POOL_AND_ROTARY} {_SHAPE} {_LATENT} mla_context_paged_kv
    mla_context_kv_cache_block_offsets {_SPECULATION}
""".split()

RELEASE_1_3 = f"""
    q k v output output_sf workspace sequence_length host_past_key_value_lengths host_total_kv_lens
    context_lengths host_context_lengths host_request_types kv_cache_block_offsets
    {_POOL_AND_ROTARY} attention_sinks {_SHAPE} chunked_prefill_buffer_batch_size {_LATENT}
    mla_tensor_params {_SPECULATION} sparse_kv_indices sparse_kv_offsets sparse_attn_indices
    sparse_attn_offsets sparse_attn_indices_block_size sparse_mla_topk
    skip_softmax_threshold_scale_factor_prefill skip_softmax_threshold_scale_factor_decode
    skip_softmax_stat cu_q_seqlens cu_kv_seqlens fmha_scheduler_counter mla_bmm1_scale
    mla_bmm2_scale quant_q_buffer
""".split()


def named(names: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> SimpleNamespace:
    """Another number of arguments means another release, whose order we cannot know."""
    given = dict(zip(names, args, strict=False)) | kwargs
    if len(args) + len(kwargs) != len(names) or given.keys() != set(names):
        raise NoStandIn(f"the attention operator with {len(args) + len(kwargs)} arguments")
    return SimpleNamespace(**given)
