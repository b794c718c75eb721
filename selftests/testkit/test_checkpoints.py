"""A run on a `source:` target holds the checkpoints to upstream's loader and converter."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from trtllm_gate.testkit.models.checkpoints.llama import llama_checkpoint
from trtllm_gate.testkit.models.checkpoints.whisper import decoder_checkpoint, encoder_checkpoint
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.models.whisper import tiny_whisper


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (encoder_checkpoint, "ln_post.bias", "transformer.ln_f.bias"),
        (encoder_checkpoint, "conv1.weight", "transformer.conv1.weight"),
        (decoder_checkpoint, "decoder_layers.1.mlp.fc.bias", "transformer.layers.1.mlp.fc.bias"),
        (decoder_checkpoint, "final_layernorm.weight", "transformer.ln_f.weight"),
    ],
)
def test_whisper_has_the_names_of_both_eras(write, old, new):
    tensors = write(tiny_whisper()).tensors
    assert np.array_equal(tensors[old], tensors[new])


def test_int8_is_left_to_the_loader(tmp_path):
    llama_checkpoint(tiny_llama()).save(tmp_path, quantization="int8")
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["quantization"] == {"quant_algo": "W8A16"}
    assert {t.dtype.name for t in load_file(tmp_path / "rank0.safetensors").values()} == {"float16"}
