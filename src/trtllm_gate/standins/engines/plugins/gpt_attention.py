"""A decoder's attention over its KV cache: causal, over a tree of drafts, or over an encoder."""

import math
from functools import cached_property

import torch
from torch import Tensor

from trtllm_gate.standins.engines.graph.facts import Facts, require, same_size
from trtllm_gate.standins.engines.graph.layer import Inputs
from trtllm_gate.standins.engines.plugins import masks
from trtllm_gate.standins.engines.plugins.kv_cache import LayerCache
from trtllm_gate.standins.engines.plugins.plugin import Plugin, require_type, rows_of
from trtllm_gate.standins.errors import NoStandIn, check
from trtllm_gate.standins.kernels.arithmetic import attend, rotate
from trtllm_gate.standins.kernels.attention import CONTEXT_REQUEST, HEAD_SIZES

Named = dict[str, Tensor]

_NO_ROTATION, _GPT_J, _NEOX = 0, 1, 2
_CAUSAL, _CUSTOM_MASK = 1, 6


class GPTAttention(Plugin):
    any_value = (
        *("layer_idx", "layer_idx_in_cache_pool", "num_heads", "num_kv_heads", "head_size"),
        *("q_scaling", "rotary_embedding_dim", "remove_input_padding", "paged_kv_cache"),
        *("tokens_per_block", "qkv_bias_enabled", "do_cross_attention", "has_full_attention_mask"),
        "is_spec_decoding_enabled",
        # These choose among kernels, size their memory, or matter only to a feature that is off.
        *("context_fmha_type", "use_paged_context_fmha", "enable_xqa", "max_context_length"),
        *("spec_decoding_max_generation_length", "num_kv_heads_origin", "max_distance"),
        *("vision_start", "vision_length", "block_sparse_block_size"),
        *("block_sparse_num_local_blocks", "block_sparse_vertical_stride"),
        # A quantized cache has further inputs, and is refused for those.
        "kv_cache_quant_mode",
        # The release has worked these into its table of cosines and sines.
        *("rotary_embedding_base", "rotary_embedding_scale", "rotary_embedding_max_positions"),
        *("rotary_embedding_short_m_scale", "rotary_embedding_long_m_scale"),
        "rotary_embedding_original_max_positions",
    )
    some_values = {  # noqa: RUF012
        "position_embedding_type": (_NO_ROTATION, _GPT_J, _NEOX),
        "rotary_embedding_scale_type": (0, 1, 4),  # none, linear and Llama 3's
        "mask_type": (_CAUSAL, _CUSTOM_MASK),
        "unidirectional": (1,),
        "use_cache": (1,),
        "tp_size": (1,),
        "cp_size": (1,),
    }

    def _layout(self, count: int) -> dict[str, torch.dtype]:
        """The inputs have no names, and which of them are there depends on the fields."""
        fields, half, ints = self.fields, self.dtype, torch.int32
        layout = {"qkv": half}
        if fields["mask_type"] == _CUSTOM_MASK:
            if fields.get("has_full_attention_mask"):
                layout["mask"] = torch.bool
            layout["packed_mask"] = ints
        for name in ("lengths", "host_past_lengths", "windows", "sink", "prompt_lengths"):
            layout[name] = ints
        layout |= {"beam_sources": ints, "request_types": ints}
        if fields["paged_kv_cache"]:
            layout |= {"tables": ints, "host_tables": ints, "pools": torch.int64, "pool_of": ints}
        else:
            layout["cache"] = half
        if fields["position_embedding_type"] != _NO_ROTATION:
            layout |= {"frequencies": torch.float32, "cos_sin": torch.float32}
        if fields["do_cross_attention"]:
            layout |= {"encoder_kv": half, "encoder_room": ints, "encoder_lengths": ints}
        if fields["remove_input_padding"]:
            layout["host_prompt_lengths"] = ints
        if fields["qkv_bias_enabled"]:
            layout["bias"] = half
        if fields["is_spec_decoding_enabled"]:
            layout |= {"draft_lengths": ints, "tree": ints, "depths": ints}
            if count == len(layout) + 3:  # releases after 0.16 have one more
                layout["use_drafts"] = ints
        layout["tuning"] = torch.int64
        if "skip_attn" in fields:  # the input came in the same release as this field
            layout["progress"] = torch.int64
        if count != len(layout):
            raise NoStandIn(f"the GPTAttention plugin with {count} inputs, not {len(layout)}")
        return layout

    @cached_property
    def _names(self) -> list[str]:
        return list(self._layout(len(self.inputs)))

    def updated_inputs(self, count: int) -> list[int]:
        size = self.fields["head_size"]
        check(size in HEAD_SIZES, f"Head size {size} is not supported by MMHA.")
        return [index for index, name in enumerate(self._layout(count)) if name == "cache"]

    def infer(self, inputs: Inputs) -> Facts:
        for facts, (name, dtype) in zip(inputs, self._layout(len(inputs)).items(), strict=True):
            require_type(facts, dtype, f"the input {name}")
        qkv, fields = inputs[0], self.fields
        require(qkv.rank == (2 if fields["remove_input_padding"] else 3), "The rank is wrong.")
        width = (fields["num_heads"] + 2 * fields["num_kv_heads"]) * fields["head_size"]
        same_size(qkv.shape[-1], width, "The input does not fit the heads.")
        return Facts(self.dtype, (*qkv.shape[:-1], fields["num_heads"] * fields["head_size"]))

    def run(self, inputs: Inputs, output: Facts) -> Tensor:
        given = dict(zip(self._names, inputs, strict=True))
        heads, size = self.fields["num_heads"], self.fields["head_size"]
        qkv = given["qkv"] + given["bias"].flatten() if "bias" in given else given["qkv"]
        tokens = qkv.reshape(-1, qkv.shape[-1] // size, size)
        in_context = _in_context(given)
        counts = given["prompt_lengths"].tolist() if in_context else self._step_lengths(given)
        step = self._cross_step if self.fields["do_cross_attention"] else self._self_step
        cache, scale = self._cache(given), 1 / (math.sqrt(size) * self.fields["q_scaling"])
        result = torch.zeros(len(tokens), heads, size, dtype=self.dtype)
        for sequence, rows in enumerate(rows_of(counts, qkv)):
            queries, mask = step(given, cache, sequence, tokens[rows], in_context)
            keys, values = cache.read(sequence, mask.shape[1])
            result[rows] = attend(queries, keys, values, mask, scale)
        return result.reshape(output.shape)

    def _step_lengths(self, given: Named) -> list[int]:
        """After the context, every sequence has one new token and the same number of drafts."""
        sequences = len(given["prompt_lengths"])
        expected = given["depths"].shape[1] if _has_drafts(given) else 1
        tokens = given["qkv"].shape[:-1].numel()
        check(tokens == sequences * expected, "The generation input length is not expected.")
        return [expected] * sequences

    def _cache(self, given: Named) -> LayerCache:
        fields = self.fields
        if "cache" in given:
            return LayerCache.continuous(given["cache"])
        if "layer_idx_in_cache_pool" in fields:  # until 0.16
            pool = int(given["pool_of"][fields["layer_idx"]])
            layer = fields["layer_idx_in_cache_pool"]
        else:
            pool, layer = given["pool_of"][fields["layer_idx"]].tolist()
        address = int(given["pools"][pool, 0])
        block = (fields["num_kv_heads"], fields["tokens_per_block"], fields["head_size"])
        return LayerCache.paged(address, layer, given["tables"][pool], self.dtype, block)

    def _self_step(
        self, given: Named, cache: LayerCache, sequence: int, qkv: Tensor, in_context: bool
    ) -> tuple[Tensor, Tensor]:
        """Caches a sequence's new keys and values. Gives its queries, and what each one sees."""
        if "packed_mask" in given:
            raise NoStandIn("self-attention with a custom mask")
        heads, kv_heads = self.fields["num_heads"], self.fields["num_kv_heads"]
        length, new = int(given["lengths"][sequence]), len(qkv)
        if length > given["windows"][self.fields["layer_idx"]]:
            raise NoStandIn("a sequence that is longer than its attention window")
        past = length - new
        positions = torch.arange(past, length)
        mask = torch.arange(length) <= positions[:, None]
        if not in_context and _has_drafts(given):
            positions = past + given["depths"][sequence].long()
            mask[:, past:] = masks.unpack(given["tree"][sequence * new : (sequence + 1) * new], new)
        if "cos_sin" in given:
            table = given["cos_sin"].reshape(-1, self.fields["rotary_embedding_dim"] // 2, 2)
            if positions.max() >= len(table):
                raise NoStandIn("a position beyond the model's table of rotary embeddings")
            neox = self.fields["position_embedding_type"] == _NEOX
            rotated = rotate(qkv[:, :-kv_heads], table[positions], neox)
            qkv = torch.cat([rotated, qkv[:, -kv_heads:]], dim=1)
        cache.write(sequence, past, _keys_and_values(qkv[:, heads:]))
        return qkv[:, :heads], mask

    def _cross_step(
        self, given: Named, cache: LayerCache, sequence: int, qkv: Tensor, in_context: bool
    ) -> tuple[Tensor, Tensor]:
        """The same for the encoder's keys and values, which are given only with the context."""
        lengths = given["encoder_lengths"].tolist()
        length = lengths[sequence]
        mask = torch.ones(len(qkv), length, dtype=torch.bool)
        if in_context:
            encoded = given["encoder_kv"].flatten(0, -2)
            ours = encoded[rows_of(lengths, given["encoder_kv"])[sequence]]
            by_head = torch.unflatten(ours, 1, (-1, self.fields["head_size"]))
            cache.write(sequence, 0, _keys_and_values(by_head))
            if "packed_mask" in given:
                first = masks.first_rows(given["prompt_lengths"].tolist())[sequence]
                mask = masks.unpack(given["packed_mask"][first : first + len(qkv)], length)
        elif "mask" in given:
            mask = given["mask"][sequence, None, :length]
        return qkv[:, : self.fields["num_heads"]], mask


def _in_context(given: Named) -> bool:
    """Only the C++ runtime mixes requests in their context with those that generate."""
    kinds = set(given["request_types"].tolist())
    if len(kinds) > 1:
        raise NoStandIn("the GPTAttention plugin with in-flight batching")
    if given["beam_sources"].shape[1] > 1:
        raise NoStandIn("the GPTAttention plugin with beams")
    return kinds == {CONTEXT_REQUEST}


def _has_drafts(given: Named) -> bool:
    if "use_drafts" in given:
        return bool(given["use_drafts"][0])
    return "tree" in given


def _keys_and_values(side_by_side: Tensor) -> Tensor:
    """From [tokens, 2 * heads, size] to [2, tokens, heads, size]."""
    return torch.unflatten(side_by_side, 1, (2, -1)).transpose(0, 1)
