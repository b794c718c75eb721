"""A tiny Eagle3 head, built by hand so that its drafts are often right and often wrong."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.models.weights import Draw, Weights, as_float16

CAPTURED_LAYERS = 3
# Published heads draft from a part of the vocabulary, and map their ids back through `d2t`.
NEVER_DRAFTED = 64


def save_eagle3_head(model: Llama, folder: Path) -> None:
    draft_vocabulary = model.vocab_size - NEVER_DRAFTED
    config = model.config | {"num_hidden_layers": 1, "draft_vocab_size": draft_vocabulary}
    offsets = {"d2t": np.full(draft_vocabulary, NEVER_DRAFTED, dtype=np.int64)}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    save_file(_weights(model) | offsets, folder / "model.safetensors", metadata={"format": "pt"})


def _weights(model: Llama) -> Weights:
    """The head guesses from the last token alone, and the model's context often overrules that.

    Its attention reads a token's embedding beside the hidden state. Queries and keys are the
    embedding, so a token attends to itself, and the value puts it in the hidden state's place.
    """
    draw, width, inner = Draw(3), model.hidden_size, model.config["intermediate_size"]
    same, nothing = np.eye(width), np.zeros((width, width))
    norms = ("input_layernorm", "hidden_norm", "post_attention_layernorm")
    layer = {
        **dict.fromkeys(norms, np.ones(width)),
        "self_attn.q_proj": np.hstack([2 * same, nothing]),
        "self_attn.k_proj": np.hstack([2 * same, nothing]),
        "self_attn.v_proj": np.hstack([same, -same]),
        "self_attn.o_proj": same,
        "mlp.gate_proj": draw.matrix(inner, width),
        "mlp.up_proj": draw.matrix(inner, width),
        "mlp.down_proj": draw.matrix(width, inner, gain=0.1),
    }
    weights = {
        **{f"midlayer.{name}.weight": value.copy() for name, value in layer.items()},
        "fc.weight": draw.matrix(width, CAPTURED_LAYERS * width, gain=0.5),
        "norm.weight": model.weights["model.norm.weight"],
        "lm_head.weight": model.weights["lm_head.weight"][NEVER_DRAFTED:],
    }
    return as_float16(weights)
