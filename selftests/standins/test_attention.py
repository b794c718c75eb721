"""The attention operator over the paged cache, against attention written out in plain torch."""

import pytest
import torch
from rig.bindings import BLOCK, HEAD_SIZE, KV_HEADS, admit, manager_of, request_of

from trtllm_gate.standins import differences
from trtllm_gate.standins.bindings.enums import DataType
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.kernels import attention
from trtllm_gate.standins.kernels.pages import FP8_KV_CACHE

HEADS, LONGEST = 4, 320
ANGLES = torch.arange(LONGEST)[:, None] * 100 ** -torch.linspace(0, 1, HEAD_SIZE // 2)


def tokens(count, seed):
    shape = count, (HEADS + 2 * KV_HEADS) * HEAD_SIZE
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def expected(fused, window=LONGEST, sinks=None):
    q, k, v = fused.unflatten(1, (-1, HEAD_SIZE)).split([HEADS, KV_HEADS, KV_HEADS], 1)

    def rotated(x):
        turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * ANGLES[: len(x), None])
        return torch.cat([turned.real, turned.imag], -1)

    k, v = (each.repeat_interleave(HEADS // KV_HEADS, 1) for each in (rotated(k), v))
    scores = torch.einsum("qhd,khd->hqk", rotated(q), k) / HEAD_SIZE**0.5
    visible = torch.ones(len(q), len(q)).tril().triu(1 - window).bool()
    weights = scores.masked_fill(~visible, -torch.inf).exp()
    weights /= weights.sum(-1, keepdim=True) + (0 if sinks is None else sinks.exp()[:, None, None])
    return torch.einsum("hqk,khd->qhd", weights, v).flatten(1)


def step(manager, parts, contexts, beams=1, **changes):
    """`parts` has (request id, new tokens, length after them) for each row of the batch."""
    ids, new, lengths = zip(*parts, strict=True)
    table = torch.full((1, len(parts), 2, manager.max_blocks_per_seq), 10**6, dtype=torch.int32)
    manager.copy_batch_block_offsets(table, list(dict.fromkeys(ids)), beams, 0)
    output = torch.empty(sum(map(len, new)), HEADS * HEAD_SIZE)
    call = {
        "q": torch.cat(new),
        "output": output,
        "sequence_length": torch.tensor(lengths),
        "host_context_lengths": torch.tensor([len(each) for each in new]),
        "host_request_types": (torch.arange(len(parts)) >= contexts).int(),
        "kv_cache_block_offsets": table,
        "host_kv_cache_pool_pointers": manager.get_block_pool_pointers(),
        "host_kv_cache_pool_mapping": manager.get_layer_to_pool_mapping(),
        "rotary_cos_sin": torch.stack([ANGLES.cos(), ANGLES.sin()], -1).view(1, -1),
        "is_fused_qkv": True,
        "update_kv_cache": True,
        "layer_idx": 1,
        "num_heads": HEADS,
        "num_kv_heads": KV_HEADS,
        "head_size": HEAD_SIZE,
        "tokens_per_block": BLOCK,
        "attention_window_size": LONGEST,
        "beam_width": beams,
        "mask_type": attention.CAUSAL_MASK,
        "quant_mode": 0,
        "q_scaling": 1.0,
        "position_embedding_type": attention.ROPE_NEOX,
        "rotary_embedding_dim": HEAD_SIZE,
        "spec_decoding_bool_params": [False] * 3,
    }
    attention.attention(**call | changes)
    return output.split([len(each) for each in new])


def with_room_for(*lengths, **options):
    manager = manager_of(100, longest=LONGEST, enable_block_reuse=False, **options)
    for number, length in enumerate(lengths):
        admit(manager, request_of(number, range(length)))
    return manager


@pytest.mark.parametrize("window", [LONGEST, 5])
@pytest.mark.parametrize("drafts", [0, 2])
def test_chunks_and_generation_of_unequal_sequences_in_one_batch(drafts, window):
    a, b, c = tokens(14, 0), tokens(300, 1), tokens(7, 2)
    manager, new = with_room_for(14, 300, 7), 1 + drafts
    first = [(0, a[:8], 8), (1, b[:-new], 300 - new), (2, c[:-new], 7 - new)]
    second = [(0, a[8:], 14), (1, b[-new:], 300), (2, c[-new:], 7)]
    starts = step(manager, first, contexts=3, attention_window_size=window)
    ends = step(manager, second, contexts=1, attention_window_size=window)
    for whole, start, end in zip([a, b, c], starts, ends, strict=True):
        torch.testing.assert_close(torch.cat([start, end]), expected(whole, window))
    assert not manager.get_primary_pool_data(0).any()


def test_a_beam_reads_the_history_of_its_parent():
    manager = manager_of(longest=LONGEST)
    admit(manager, request_of(0, range(6), sampling={"beam_width": 2}))
    prompt, older, newer = tokens(6, 0), tokens(2, 1), tokens(2, 2)
    step(manager, [(0, prompt, 6)], contexts=1)
    parents = torch.ones(1, 2, LONGEST, dtype=torch.int32)  # both continue the second beam
    beams = {"beams": 2, "cache_indirection": parents, "context_lengths": torch.tensor([6, 6])}
    step(manager, [(0, row[None], 7) for row in older], contexts=0, **beams)
    outputs = step(manager, [(0, row[None], 8) for row in newer], contexts=0, **beams)
    for output, row in zip(outputs, newer, strict=True):
        torch.testing.assert_close(output, expected(torch.cat([prompt, older[1:], row[None]]))[-1:])


def test_an_fp8_cache_rounds_a_little():
    manager, fused = with_room_for(20, dtype=DataType.FP8), tokens(20, 0)
    (output,) = step(manager, [(0, fused, 20)], contexts=1, quant_mode=FP8_KV_CACHE)
    assert 0.01 < (output - expected(fused)).abs().max() < 0.3


def test_a_length_beyond_the_sequences_blocks_is_an_illegal_access():
    with pytest.raises(RuntimeError, match="illegal memory access"):
        step(with_room_for(4), [(0, tokens(1, 0), 5)], contexts=0)


@pytest.mark.parametrize(
    "change", [{"mask_type": 0}, {"attention_chunk_size": 8}, {"new_argument": 1}]
)
def test_what_it_would_get_wrong_is_no_stand_in(change):
    with pytest.raises(NoStandIn):
        step(with_room_for(4), [(0, tokens(4, 0), 4)], contexts=1, **change)


def test_a_sink_takes_its_share_of_the_softmax():
    fused, sinks = tokens(20, 0), torch.tensor([-1.0, 0.0, 2.0, 4.0])
    (output,) = step(with_room_for(20), [(0, fused, 20)], 1, attention_sinks=sinks)
    torch.testing.assert_close(output, expected(fused, sinks=sinks), atol=1e-4, rtol=0)


def test_a_cyclic_window_attends_rightly_and_overwrites_the_start(monkeypatch):
    manager, fused, window = with_room_for(60), tokens(60, 0), 2 * BLOCK
    monkeypatch.setattr(differences, "current", lambda: differences.OLDER)

    def advance(start, end):
        part, is_prompt = (0, fused[start:end], end), end - start > 1
        return step(manager, [part], int(is_prompt), attention_window_size=window)[0]

    right = expected(fused, window)
    for start, end in ((0, 5), (5, 40), (40, 59), (59, 60)):
        torch.testing.assert_close(advance(start, end), right[start:end], atol=1e-4, rtol=0)
    # A request that reused the first block would now find later tokens in it.
    assert not torch.allclose(advance(5, 6), right[5:6], atol=0.1)
