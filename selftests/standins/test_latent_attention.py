"""Latent attention (MLA) over the paged cache, against attention written out in plain torch."""

import torch

from trtllm_gate.standins.cuda.memory import address_of
from trtllm_gate.standins.kernels import attention, latent_attention, latent_cache
from trtllm_gate.standins.kernels.latent_cache import RANK, ROPE

HEADS, PLAIN, BLOCK, LENGTH = 2, 8, 4, 11
_RANDOM = torch.Generator().manual_seed(0)
QUERIES = torch.randn(LENGTH, HEADS, PLAIN + ROPE, generator=_RANDOM)
ENTRIES = torch.randn(LENGTH, RANK + ROPE, generator=_RANDOM)
TO_KEYS, TO_VALUES = torch.randn(2, HEADS, PLAIN, RANK, generator=_RANDOM) / RANK**0.5
ANGLES = torch.arange(LENGTH)[:, None] * 100 ** -torch.linspace(0, 1, ROPE // 2)
TABLE = torch.stack([ANGLES.cos(), ANGLES.sin()], -1).repeat(1, 2, 1)
OFFSETS = torch.tensor([[[[2, 0, 1]] * 2]])


def rotated(x):
    pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)).contiguous())
    return torch.view_as_real(pairs * torch.exp(1j * ANGLES[:, None])).flatten(-2)


def expanded(compressed, k_pe):
    k, v = (torch.einsum("tr,hdr->thd", compressed, each) for each in (TO_KEYS, TO_VALUES))
    return torch.cat([k, k_pe.view(-1, 1, ROPE).expand(-1, HEADS, -1)], -1), v


def expected():
    k, v = expanded(ENTRIES[:, :RANK], rotated(ENTRIES[:, None, RANK:]))
    q = torch.cat([QUERIES[..., :PLAIN], rotated(QUERIES[..., PLAIN:])], -1)
    heads_first = (each.transpose(0, 1) for each in (q, k, v))
    return torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(
        0, 1
    )


def attend(pool, q, length, k=None, v=None, **changes):
    is_prompt = k is not None
    output = torch.empty(len(q), HEADS * (PLAIN if is_prompt else RANK))
    call = {
        "q": q.flatten(1),
        **({"k": k.flatten(1), "v": v.flatten(1)} if is_prompt else {}),
        "output": output,
        "sequence_length": torch.tensor([length]),
        "host_context_lengths": torch.tensor([len(q)]),
        "host_request_types": torch.tensor([int(not is_prompt)]),
        "attention_input_type": 1 if is_prompt else 2,
        "kv_cache_block_offsets": OFFSETS,
        "host_kv_cache_pool_pointers": torch.tensor([[address_of(pool), 0]]),
        "host_kv_cache_pool_mapping": torch.tensor([[0, 0]]),
        "rotary_cos_sin": TABLE,
        **{"is_mla_enable": True, "update_kv_cache": True, "layer_idx": 0, "num_heads": HEADS},
        **{"kv_lora_rank": RANK, "qk_nope_head_dim": PLAIN, "qk_rope_head_dim": ROPE},
        **{"tokens_per_block": BLOCK, "beam_width": 1, "mask_type": 1, "quant_mode": 0},
        **{"q_scaling": 1.0, "position_embedding_type": attention.YARN},
        "spec_decoding_bool_params": [False] * 3,
    }
    attention.attention(**call | changes)
    return output.view(len(q), HEADS, -1)


def pool_with(count):
    pool, entries = torch.zeros(3, BLOCK, RANK + ROPE), ENTRIES[:count]
    k, v = expanded(entries[:, :RANK], torch.zeros(count, ROPE))
    output = attend(pool, QUERIES[:count], count, k, v, latent_cache=entries)
    torch.testing.assert_close(output, expected()[:count])
    return pool


def test_a_generated_token_attends_over_the_compressed_cache():
    pool, (plain, q_pe) = pool_with(LENGTH - 1), QUERIES[-1:].split([PLAIN, ROPE], -1)
    q = torch.cat([torch.einsum("thd,hdr->thr", plain, TO_KEYS), torch.zeros_like(q_pe)], -1)
    output = attend(pool, q, LENGTH, q_pe=q_pe, latent_cache=ENTRIES[-1:])
    torch.testing.assert_close(torch.einsum("thr,hdr->thd", output, TO_VALUES), expected()[-1:])


def test_a_later_chunk_is_merged_with_its_attention_over_the_cache():
    cached, new = 6, LENGTH - 6
    pool, q, entries = pool_with(cached), QUERIES[cached:].clone(), ENTRIES[cached:].clone()
    place = OFFSETS, torch.tensor([[address_of(pool), 0]]), torch.tensor([[0, 0]]), None, None, 0
    before, after, last = torch.tensor([0, cached]), torch.tensor([0, LENGTH]), (LENGTH, 0, 1, 0)
    latent_cache.mla_rope_append_paged_kv_assign_q(
        q, entries, 1, before, after, new, TABLE, HEADS, PLAIN, ROPE, RANK, *place, BLOCK, *last
    )
    loaded = latent_cache.load_chunked_kv_cache_for_mla(
        q.dtype, 1, cached, before, torch.tensor([0]), *place, RANK, ROPE, BLOCK, cached, *last
    )
    stats = torch.empty(2, new, HEADS, 2)
    old = attend(pool, q, cached, *expanded(*loaded), mask_type=0, softmax_stats_tensor=stats[0])
    own = expanded(*entries.split([RANK, ROPE], 1))
    part = attend(pool, q, new, *own, softmax_stats_tensor=stats[1])
    merge = torch.tensor([latent_attention.MERGE])
    latent_attention.merge_chunked_attention_for_mla(
        old.flatten(1), part.flatten(1), *stats, 1, after - before, new, merge, HEADS, PLAIN
    )
    torch.testing.assert_close(old, expected()[cached:])
