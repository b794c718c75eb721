"""The arguments of the attention operator, which the release passes by position."""

import functools
from types import SimpleNamespace
from typing import Any

from trtllm_gate.standins import release
from trtllm_gate.standins.declarations import Declared, Parameter, bind
from trtllm_gate.standins.errors import NoStandIn, refusal

# Those that our kernel uses, refuses, or is known to be able to ignore. A release has some of them.
KNOWN = """
    q k v output output_sf out_dtype workspace workspace_ sequence_length
    host_past_key_value_lengths host_total_kv_lens context_lengths host_context_lengths
    host_request_types kv_cache_block_offsets host_kv_cache_block_offsets
    host_kv_cache_pool_pointers host_kv_cache_pool_mapping cache_indirection kv_scale_orig_quant
    kv_scale_quant_orig out_scale rotary_inv_freq rotary_cos_sin latent_cache q_pe block_ids_per_seq
    attention_sinks is_fused_qkv update_kv_cache predicted_tokens_per_seq layer_idx num_heads
    num_kv_heads head_size tokens_per_block max_num_requests max_context_length
    attention_window_size sink_token_length beam_width mask_type quant_mode q_scaling
    position_embedding_type rotary_embedding_dim rotary_embedding_base rotary_embedding_scale_type
    rotary_embedding_scales rotary_embedding_max_position_info use_paged_context_fmha
    attention_input_type is_mla_enable chunked_prefill_buffer_batch_size q_lora_rank kv_lora_rank
    qk_nope_head_dim qk_rope_head_dim v_head_dim mrope_rotary_cos_sin mrope_position_deltas
    mla_context_paged_kv mla_context_kv_cache_block_offsets mla_tensor_params attention_chunk_size
    softmax_stats_tensor spec_decoding_bool_params spec_decoding_tensor_params sparse_kv_indices
    sparse_kv_offsets sparse_attn_indices sparse_attn_offsets sparse_attn_indices_block_size
    sparse_mla_topk skip_softmax_threshold_scale_factor_prefill
    skip_softmax_threshold_scale_factor_decode skip_softmax_stat cu_q_seqlens cu_kv_seqlens
    fmha_scheduler_counter mla_bmm1_scale mla_bmm2_scale quant_q_buffer
""".split()  # noqa: SIM905
_UNSET = dict.fromkeys(KNOWN)


def named(operator: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> SimpleNamespace:
    """The arguments under the release's names for them. One that it does not have is None."""
    declared, new = _declared(operator)
    try:
        given = bind(declared.overloads[0], args, kwargs)
    except TypeError as error:
        if declared.complete:
            message = f"attention(): incompatible function arguments ({error})"
            raise refusal(TypeError(message)) from None
        raise NoStandIn(f"this call of the attention operator ({error})") from None
    for parameter in new:
        if parameter.name in given and not parameter.is_default(given[parameter.name]):
            raise NoStandIn(f"attention with {parameter.name}")
    return SimpleNamespace(**_UNSET | given)


@functools.cache
def _declared(operator: str) -> tuple[Declared, list[Parameter]]:
    """If the release's files do not give the order, only keywords can be understood."""
    by_keyword = [Parameter(name, positional=False) for name in KNOWN]
    declared = release.declarations().get(operator)
    declared = declared or Declared(overloads=[by_keyword], complete=False)
    return declared, [each for each in declared.overloads[0] if each.name not in _UNSET]
