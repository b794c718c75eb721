"""The attention plugins and the operators on their cache, against attention written out plainly."""

import pytest
import torch
from rig.networks import Network, ints, random, run
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from trtllm_gate.standins.cuda.memory import address_of
from trtllm_gate.standins.engines.plugins.kv_cache import update_kv_cache_draft_token_location
from trtllm_gate.standins.engines.plugins.masks import pack_fmha_mask_by_input
from trtllm_gate.standins.errors import NoStandIn

HEADS, KV_HEADS, SIZE, BLOCK, LAYERS, LAYER = 2, 1, 32, 4, 2, 1
ROOM = 3 * BLOCK
ANGLES = torch.arange(ROOM)[:, None] * 100 ** -torch.linspace(0, 1, SIZE // 2)
CLOSE = {"atol": 5e-3, "rtol": 5e-3}


def tokens(count, seed, heads=HEADS + 2 * KV_HEADS):
    return random(count, heads * SIZE, seed=seed, dtype=torch.float16)


def heads_of(side_by_side):
    return side_by_side.float().unflatten(1, (-1, SIZE))


def attention(queries, keys, values, sees):
    scores = torch.einsum("qhd,khd->hqk", queries, keys.expand(-1, HEADS, -1)) / SIZE**0.5
    weights = scores.masked_fill(~sees, -torch.inf).softmax(-1)
    return torch.einsum("hqk,khd->qhd", weights, values.expand(-1, HEADS, -1)).flatten(1).half()


def causal(qkv):
    """Of one whole sequence, with the rotation written as a product of complex numbers."""
    queries, keys, values = heads_of(qkv).split([HEADS, KV_HEADS, KV_HEADS], dim=1)
    turns = torch.exp(1j * ANGLES[: len(qkv), None])
    turned = [torch.complex(*each.chunk(2, dim=-1)) * turns for each in (queries, keys)]
    queries, keys = (torch.cat([each.real, each.imag], dim=-1) for each in turned)
    return attention(queries, keys, values, torch.ones(len(qkv), len(qkv)).tril().bool())


class Decoder:
    """One layer's attention for two sequences, and the cache that lasts between its steps."""

    def __init__(self, paged=True, padded=False, **fields):
        self.paged, self.padded = paged, padded
        self.fields = {
            **{"layer_idx": LAYER, "num_heads": HEADS, "num_kv_heads": KV_HEADS, "head_size": SIZE},
            "skip_attn": 0,
            **{"q_scaling": 1.0, "position_embedding_type": 2, "rotary_embedding_dim": SIZE},
            **{"mask_type": 1, "has_full_attention_mask": 0, "do_cross_attention": 0},
            **{"paged_kv_cache": int(paged), "tokens_per_block": BLOCK, "qkv_bias_enabled": 0},
            **{"remove_input_padding": int(not padded), "is_spec_decoding_enabled": 0},
            **fields,
        }
        shape = (6, LAYERS, 2, KV_HEADS, BLOCK, SIZE) if paged else (2, 2, KV_HEADS, ROOM, SIZE)
        self.cache = torch.full(shape, torch.nan, dtype=torch.float16)
        key_blocks = ints([[4, 0, 3], [1, 5, 2]]) * LAYERS * 2
        self.tables = torch.stack([key_blocks, key_blocks + 1], dim=1)[None]
        self.pools = torch.tensor([[address_of(self.cache), 0]])

    def joined(self, sequences):
        return pad_sequence(sequences, batch_first=True) if self.padded else torch.cat(sequences)

    def step(self, new, lengths, *, context, masks=(), cross=(), drafts=(), window=ROOM):
        counts = ints([len(each) for each in new])
        inputs = [self.joined(new), *masks, ints(lengths), ints(lengths), ints([window] * LAYERS)]
        inputs += [ints([0]), counts, ints([[[0]], [[0]]]), ints([0, 0] if context else [1, 1])]
        if not self.paged:
            inputs += [self.cache]
        elif "layer_idx_in_cache_pool" in self.fields:
            inputs += [self.tables, self.tables, self.pools, ints([0, 0])]
        else:
            inputs += [self.tables, self.tables, self.pools, ints([[0, 0], [0, 1]])]
        inputs += cross or [ANGLES[1], torch.stack([ANGLES.cos(), ANGLES.sin()], -1).view(1, -1)]
        if not self.padded:
            inputs += [counts]
        inputs += [*drafts, torch.tensor([-1]), torch.tensor([0])]
        named, net = {f"input_{at}": each for at, each in enumerate(inputs)}, Network()
        declared = [net.input(name, *each.shape, dtype=each.dtype) for name, each in named.items()]
        output = run(net.context(net.plugin("GPTAttention", declared, **self.fields)), **named)
        if self.padded:
            return [rows[:count] for rows, count in zip(output, counts, strict=True)]
        return output.split(counts.tolist())


@pytest.mark.parametrize(
    "options",
    [{}, {"layer_idx_in_cache_pool": LAYER}, {"padded": True}, {"padded": True, "paged": False}],
    ids=["paged", "pool-of-0.16", "padded", "continuous"],
)
def test_steps_over_the_cache_equal_attention_over_the_whole_sequence(options):
    decoder, first, second = Decoder(**options), tokens(9, seed=1), tokens(5, seed=2)

    steps = [decoder.step([first[:7], second[:3]], [7, 3], context=True)]
    steps.append(decoder.step([first[7:8], second[3:4]], [8, 4], context=False))
    steps.append(decoder.step([first[8:], second[4:]], [9, 5], context=False))

    assert_close(torch.cat([step[0] for step in steps]), causal(first), **CLOSE)
    assert_close(torch.cat([step[1] for step in steps]), causal(second), **CLOSE)
    if decoder.paged:
        assert decoder.cache[:, 0].isnan().all(), "another layer's blocks were written"


def test_a_draft_sees_its_ancestors_and_an_accepted_one_is_kept():
    decoder = Decoder(is_spec_decoding_enabled=1)
    prompt, tree, later = tokens(3, seed=1), tokens(4, seed=2), tokens(4, seed=3)
    # The root has the children 1 and 2, and 2 has the child 3.
    ancestors = ints([[0b0001], [0b0011], [0b0101], [0b1101]] * 2)
    drafts = [ints([4, 4]), ancestors, ints([[0, 1, 1, 2]] * 2), ints([1])]
    decoder.step([prompt, prompt], [3, 3], context=True, drafts=drafts)

    output, _ = decoder.step([tree, tree], [7, 7], context=False, drafts=drafts)
    for path in ([0, 1], [0, 2, 3]):
        assert_close(output[path], causal(torch.cat([prompt, tree[path]]))[3:], **CLOSE)

    # The first sequence keeps the tokens 2 and 3, which are drafts 1 and 2. The second keeps none.
    update_kv_cache_draft_token_location(
        *(ints([0, 2, 2]), ints([1, 2]), ints([7, 7]), True, LAYERS, KV_HEADS, 2 * SIZE, 3, ROOM),
        *(None, None, decoder.pools, decoder.tables[0, :, None], 3, BLOCK, None),
    )
    outputs = decoder.step([later, later], [10, 8], context=False, drafts=drafts)
    for output, kept in zip(outputs, ([0, 2, 3], [0]), strict=True):
        assert_close(output[0], causal(torch.cat([prompt, tree[kept], later[:1]]))[-1], **CLOSE)


@pytest.mark.parametrize("padded", [False, True], ids=["packed", "padded"])
def test_cross_attention_keeps_the_encoder_output_and_obeys_its_mask(padded):
    decoder = Decoder(
        paged=not padded,
        padded=padded,
        do_cross_attention=1,
        position_embedding_type=0,
        mask_type=6,
        has_full_attention_mask=1,
    )
    encoded = [tokens(9, seed=1, heads=2 * KV_HEADS), tokens(2, seed=2, heads=2 * KV_HEADS)]
    new, lengths = [tokens(3, seed=3), tokens(3, seed=4)], ints([9, 2])
    sees = torch.ones(2, 3, 9, dtype=torch.bool)
    sees[0, 1, 4:] = sees[0, 2, :3] = False
    packed = pack_fmha_mask_by_input(sees[:, :2].flatten(0, 1), ints([2, 2]), lengths, 1.0)

    cross = [decoder.joined(encoded), ints([0] * 9), lengths]
    masks = [sees[:, :2].flatten(0, 1), packed]
    prompts = decoder.step(
        [each[:2] for each in new], [2, 2], context=True, masks=masks, cross=cross
    )
    cross[0], masks[0] = cross[0][..., :0, :], sees[:, 2]
    lasts = decoder.step(
        [each[2:] for each in new], [3, 3], context=False, masks=masks, cross=cross
    )

    assert packed.shape == (256, 8)
    for at, length in enumerate(lengths):
        keys, values = heads_of(encoded[at]).chunk(2, dim=1)
        expected = attention(heads_of(new[at])[:, :HEADS], keys, values, sees[at, :, :length])
        assert_close(torch.cat([prompts[at], lasts[at]]), expected, **CLOSE)


def test_a_sequence_with_too_few_blocks_is_an_illegal_access():
    decoder = Decoder()
    decoder.tables = decoder.tables[..., :1].contiguous()

    with pytest.raises(RuntimeError, match="illegal memory access"):
        decoder.step([tokens(5, seed=1)] * 2, [5, 5], context=True)


def test_a_sliding_window_is_not_taken_for_full_attention():
    with pytest.raises(NoStandIn, match="attention window"):
        Decoder().step([tokens(5, seed=1)] * 2, [5, 5], context=True, window=4)


def test_inputs_that_we_cannot_place_are_not_guessed():
    with pytest.raises(NoStandIn, match="18 inputs, not 17"):
        Decoder().step([tokens(1, seed=1)] * 2, [1, 1], context=True, drafts=[ints([0])])


@pytest.mark.parametrize("padded", [False, True], ids=["packed", "padded"])
def test_in_the_encoder_a_sequence_sees_all_of_itself_and_no_other(padded):
    clips = [tokens(2, seed=1, heads=3 * HEADS), tokens(5, seed=2, heads=3 * HEADS)]
    qkv = pad_sequence(clips, batch_first=True) if padded else torch.cat(clips)
    net = Network()
    inputs = [net.input("qkv", *qkv.shape, dtype=qkv.dtype), net.constant(ints([2, 5]))]
    fields = {"num_heads": HEADS, "head_size": SIZE, "q_scaling": 1.0}
    layer = net.plugin("BertAttention", inputs, remove_padding=int(not padded), **fields)

    output = run(net.context(layer), qkv=qkv)

    for clip, rows in zip(clips, output if padded else output.split([2, 5]), strict=True):
        expected = attention(*heads_of(clip).chunk(3, dim=1), torch.tensor(True))
        assert_close(rows[: len(clip)], expected, **CLOSE)
