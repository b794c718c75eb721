import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import (
    LlamaConfig,
    LlamaForCausalLM,
    WhisperConfig,
    WhisperForConditionalGeneration,
)
from whisper.model import sinusoids

from trtllm_gate.simulator.network.rope import scaled
from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.checkpoints.llama import llama_checkpoint
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.models.like.maker import tiny_like
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.models.pretrained import load, load_whisper
from trtllm_gate.testkit.models.whisper import tiny_whisper
from trtllm_gate.testkit.oracles.references import LlamaReference, WhisperReference
from trtllm_gate.util.errors import InputError


def test_a_hugging_face_whisper_scores_as_transformers_does(tmp_path):
    torch.manual_seed(0)
    sizes = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 1), ("attention_heads", 1), ("ffn_dim", 256))
    }
    theirs = WhisperForConditionalGeneration(WhisperConfig(d_model=64, init_std=0.2, **sizes))
    theirs.half().save_pretrained(tmp_path)
    theirs.float().eval().model.encoder.embed_positions.weight.data = sinusoids(1500, 64)
    clip, tokens = mel(3000, 80, seed=0), [50258, 5, 6, 7]
    with torch.no_grad():
        features = torch.from_numpy(clip).float().T[None]
        expected = theirs(features, decoder_input_ids=torch.tensor([tokens[:-1]])).logits[0]

    oracle = WhisperReference(load_whisper(str(tmp_path)))
    logits = oracle.logits(oracle.encodings(clip)[0], tokens[:1], tokens[1:])

    assert expected.std() > 1
    np.testing.assert_allclose(logits, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (json.dumps({"model_type": "wav2vec2"}), "architecture 'wav2vec2'"),
        (json.dumps({"model_type": "whisper"}), "no model.safetensors"),
        ("{", "cannot read config.json"),
    ],
)
def test_a_folder_that_is_no_whisper_is_refused(tmp_path, config, message):
    (tmp_path / "config.json").write_text(config)
    with pytest.raises(InputError, match=message):
        load_whisper(str(tmp_path))


def test_an_openai_whisper_file_gives_the_same_model(tmp_path):
    model = tiny_whisper()
    tensors = {name: torch.from_numpy(value) for name, value in model.weights.items()}
    tensors["encoder.positional_embedding"] = sinusoids(1500, 128)
    torch.save({"dims": model.dims, "model_state_dict": tensors}, tmp_path / "tiny.pt")
    assert load_whisper(str(tmp_path / "tiny.pt")).digest == model.digest

    del tensors["decoder.ln.bias"]
    torch.save({"dims": model.dims, "model_state_dict": tensors}, tmp_path / "cut.pt")
    with pytest.raises(InputError, match=r"no tensor decoder\.ln\.bias"):
        load_whisper(str(tmp_path / "cut.pt"))


def test_a_pickled_object_is_not_loaded(tmp_path):
    torch.save(
        {"dims": tiny_whisper().dims, "model_state_dict": {}, "x": tmp_path}, tmp_path / "a.pt"
    )
    with pytest.raises(InputError, match="not an openai-whisper checkpoint"):
        load_whisper(str(tmp_path / "a.pt"))


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def test_a_tied_bfloat16_llama3_scores_as_transformers_does(tmp_path):
    torch.manual_seed(0)
    config = LlamaConfig(
        **{"vocab_size": 99, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1},
        **{"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.3},
        **{"rope_theta": 500.0, "rope_scaling": dict(LLAMA3_ROPE), "eos_token_id": [7, 8]},
        tie_word_embeddings=True,
    )
    LlamaForCausalLM(config).bfloat16().save_pretrained(tmp_path)
    theirs, tokens = LlamaForCausalLM.from_pretrained(tmp_path).float(), list(range(40))
    with torch.no_grad():
        expected = theirs(torch.tensor([tokens[:-1]])).logits[0]

    model = load("llama", str(tmp_path))

    np.testing.assert_allclose(LlamaReference(model).logits([0], tokens[1:]), expected, atol=2e-3)
    assert model.end_id == 7
    written = llama_checkpoint(model).config
    plain = written["rotary_base"] ** -(torch.arange(16) / 16)
    simulated = scaled(plain, written["rotary_scaling"])
    np.testing.assert_allclose(simulated, theirs.model.rotary_emb.inv_freq, rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"attention_bias": True}, "no tensor model.layers.0.self_attn.q_proj.bias"),
        ({"quantization_config": {"bits": 4}}, "is quantized"),
        ({"eos_token_id": []}, "no eos_token_id"),
        ({"num_hidden_layers": 3}, "no tensor model.layers.2"),
    ],
)
def test_a_text_model_that_cannot_be_loaded_is_refused_by_name(tmp_path, change, message):
    model = tiny_llama()
    replace(model, config=model.config | change).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=message):
        load("llama", str(tmp_path))


def test_a_model_that_engines_cannot_take_keeps_its_files_and_loses_its_remote_code(tmp_path):
    original = tiny_like("moe", ARCHITECTURES["qwen3-moe"].config)
    remote = {"auto_map": {"AutoConfig": "own.Config"}}
    (given := tmp_path / "given").mkdir()
    replace(original, config=original.config | remote).save_pretrained(given)

    model = load("llama", str(given))

    model.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text()) == original.config
    assert (tmp_path / "model.safetensors").samefile(given / "model.safetensors")
    ours, theirs = (LlamaReference(each).logits([5, 6], [7, 8]) for each in (model, original))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
