"""Tiny models of other architectures: the same everywhere, sensitive, and fit for real kernels."""

import json
from dataclasses import replace
from functools import cache

import pytest
import torch
from safetensors.torch import load_file

from trtllm_gate.testkit.models import sources
from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.images.families import FAMILIES
from trtllm_gate.testkit.models.images.model import tiny_image_model
from trtllm_gate.testkit.models.like.maker import load_like, tiny_like
from trtllm_gate.testkit.models.like.sensitivity import blind_spots
from trtllm_gate.testkit.models.like.shrinking import (
    CHOSEN_EXPERTS,
    EXPERTS,
    first_of,
    layer_kinds,
    shrunk,
)
from trtllm_gate.testkit.models.llama_config import HEAD_SIZES
from trtllm_gate.testkit.models.networks import is_implemented, settings_of
from trtllm_gate.testkit.models.tokenizer import SIZE, save_tokenizer
from trtllm_gate.util.errors import InputError

# As transformers 4.53, 4.57 and 5 all make them, if they have the architecture.
DIGESTS = {
    "gemma3": "de33bc82bf4606b1",
    "gpt-oss": "c5c62763de4d812a",
    "qwen3-moe": "f3c751667119d3fc",
}
IN_THIS_TRANSFORMERS = [name for name, it in ARCHITECTURES.items() if is_implemented(it.class_name)]
QWEN3 = ARCHITECTURES["qwen3"].config | {"vocab_size": 600, "eos_token_id": [0, 7]}


@cache
def tiny(name):
    if name not in IN_THIS_TRANSFORMERS:
        pytest.skip(f"this transformers has no {name}")
    return tiny_like(name, ARCHITECTURES[name].config)


def folder_with(folder, config):
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def attention_of(settings):
    heads = settings.num_attention_heads
    size = getattr(settings, "head_dim", None) or settings.hidden_size // heads
    return size, heads // settings.num_key_value_heads


@pytest.mark.parametrize("name", DIGESTS)
def test_the_weights_never_change(name):
    assert tiny(name).digest == DIGESTS[name]


@pytest.mark.parametrize("name", IN_THIS_TRANSFORMERS)
def test_what_selects_kernels_is_kept_and_the_rest_fits_them(name):
    """No stand-in refuses all that a kernel does. Each limit names its file in upstream's cpp/."""
    published = ARCHITECTURES[name].config
    config = shrunk(published | {"vocab_size": SIZE})
    before, after = settings_of(published), settings_of(config)
    assert attention_of(after) == attention_of(before)
    assert set(layer_kinds(config)) == set(layer_kinds(published))
    size, group = attention_of(after)
    if getattr(after, "kv_lora_rank", None):
        assert (after.kv_lora_rank, after.qk_rope_head_dim) == (512, 64)  # attentionOp.cpp
        assert after.num_attention_heads == before.num_attention_heads // 8  # as on 8 GPUs
    else:
        assert size in HEAD_SIZES  # decoderMaskedMultiheadAttention.cu
        assert size in (64, 128, 256)  # fusedQKNormRopeKernel.cu, and FlashInfer's rope
        assert group <= 32  # decoderXQAImplJIT/kernelUtils.cpp
    # moeOp.cpp wants multiples of 8, cublasScaledMM.cpp of 16, and tinygemm2 has tiles of 64.
    widths = [value for key, value in config.items() if "intermediate_size" in key]
    assert not any(width % 64 for width in [after.hidden_size, *widths])
    if experts := first_of(after, EXPERTS):
        assert 2 * first_of(after, CHOSEN_EXPERTS) <= experts <= 128  # customMoeRoutingOp.cpp
        groups = getattr(after, "n_group", 1)
        assert experts % groups == 0
        assert 2 <= experts // groups <= 32  # noAuxTcKernels.cu


@pytest.mark.parametrize(
    ("name", "published_head_size"), [("qwen2.5-vl", 80), ("mistral3", 64), ("llava-next", 64)]
)
def test_an_image_model_is_whole_and_its_encoder_fits_the_kernel(name, published_head_size):
    encoder = FAMILIES[name].config["vision_config"]
    size = encoder["hidden_size"] // encoder.get("num_heads", encoder.get("num_attention_heads"))
    assert size == published_head_size
    assert size in HEAD_SIZES  # attentionOp.cpp demands that even where there is no KV cache
    model = tiny_image_model(name)
    parameters = sum(each.numel() for each in model.network().parameters())
    assert parameters == sum(each.size for each in model.weights.values())


@pytest.mark.parametrize("name", DIGESTS)
def test_a_model_is_sensitive(name):
    """tests/models/ shows this for every entry, each time that it makes one."""
    assert blind_spots(tiny(name)) == []


@pytest.mark.parametrize(
    ("change", "blind_to"),
    [
        (lambda name, value: 0 * value if "layers.5.mlp.down" in name else value, "layers.5.mlp"),
        (lambda name, value: 0 * value - 1 if "q_norm" in name else value, "position"),
        (lambda name, value: abs(value) if name == "model.norm.weight" else value, "repeats"),
    ],
)
def test_a_blind_model_is_found_out(change, blind_to):
    model = tiny("gemma3")
    weights = {name: change(name, value) for name, value in model.weights.items()}
    assert any(blind_to in spot for spot in blind_spots(replace(model, weights=weights)))


def test_a_look_alike_has_the_tokenizer_and_no_remote_code(tmp_path):
    (tmp_path / "own.py").write_text("raise SystemExit('remote code ran')")
    remote = {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    save_tokenizer(tmp_path)
    source = folder_with(
        tmp_path, QWEN3 | remote | {"quantization_config": {"quant_method": "awq"}}
    )

    model = load_like(source)

    (saved := tmp_path / "saved").mkdir()
    model.save_pretrained(saved)
    assert (model.vocab_size, model.left_out) == (600, ("its quantization (awq)",))
    assert sources.has_tokenizer(saved)
    assert not any(b"auto_map" in file.read_bytes() for file in saved.glob("*.json"))
    never_generated = [
        token for token, row in enumerate(model.weights["lm_head.weight"]) if not row.any()
    ]
    assert never_generated == [0, 1, 2, 7, *range(SIZE, 600)]


def test_an_image_model_gives_its_language_model(tmp_path):
    text = ARCHITECTURES["gemma3-27b"].config | {"model_type": "gemma3_text"}
    whole = {"architectures": ["Gemma3ForConditionalGeneration"], "text_config": text}
    model = load_like(folder_with(tmp_path, whole))
    assert (model.architecture, len(model.left_out)) == ("Gemma3ForCausalLM", 1)


def test_fp8_is_stored_as_modelopt_does_and_is_what_the_oracle_has(tmp_path):
    scheme = {"quantization_config": {"quant_method": "modelopt", "quant_algo": "FP8"}}
    source = folder_with(tmp_path, QWEN3 | scheme)
    assert sources.is_dense_fp8(tmp_path)
    model = load_like(source, quantized=True)
    model.save_pretrained(tmp_path)
    stored, name = load_file(tmp_path / "model.safetensors"), "model.layers.1.mlp.up_proj.weight"
    assert (stored[name].dtype, stored["lm_head.weight"].dtype) == (
        torch.float8_e4m3fn,
        torch.bfloat16,
    )
    restored = stored[name].float() * stored[f"{name}_scale"]
    torch.testing.assert_close(restored, model.network().get_parameter(name), atol=1e-7, rtol=0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"architectures": ["DeciLMForCausalLM"]}, "remote code is never run"),
        ({"architectures": None}, "names no architecture"),
        ({"num_key_value_heads": 5}, "cannot share 5 KV heads"),
        ({"hidden_size": "wide", "head_dim": None}, "no model can be made"),
        ({"num_hidden_layers": 10**9}, "layers"),
        ({"head_dim": 10**6}, "too large"),
        ({"architectures": ["GPT2LMHeadModel"]}, "no tensors called"),
    ],
)
def test_a_model_that_cannot_be_made_is_refused_with_the_reason(tmp_path, change, reason):
    with pytest.raises(InputError, match=reason):
        load_like(folder_with(tmp_path, QWEN3 | change))
