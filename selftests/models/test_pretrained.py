import json

import numpy as np
import pytest
import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration
from whisper.model import sinusoids

from trtllm_gate.errors import InputError
from trtllm_gate.models.inputs import mel
from trtllm_gate.models.oracles import WhisperOracle
from trtllm_gate.models.pretrained import load_whisper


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

    oracle = WhisperOracle(load_whisper(str(tmp_path)))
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
