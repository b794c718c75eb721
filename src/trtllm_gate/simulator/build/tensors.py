"""The tensors that a checkpoint must hold, and their shapes."""

from typing import Any

Shapes = dict[str, tuple[int, ...]]

OLD_WHISPER_NAMES = {
    "WhisperEncoder": {
        "transformer.layers": "encoder_layers",
        "transformer.ln_f": "ln_post",
        "transformer.": "",
    },
    "DecoderModel": {
        "transformer.layers": "decoder_layers",
        "transformer.ln_f": "final_layernorm",
        "transformer.": "embedding.",
    },
}


def required_tensors(config: dict[str, Any]) -> Shapes:
    if config["architecture"] == "WhisperEncoder":
        return _whisper_encoder(config)
    if config["architecture"] == "DecoderModel":
        return _vocabulary(config) | _whisper(config, ["self_attention", "cross_attention"])
    return _llama(config)


def old_name(architecture: str, name: str) -> str:
    for new, old in OLD_WHISPER_NAMES.get(architecture, {}).items():
        name = name.replace(new, old)
    return name


def _whisper_encoder(config: dict[str, Any]) -> Shapes:
    width = config["hidden_size"]
    convolutions: Shapes = {
        "transformer.conv1": (width, config["n_mels"], 3, 1),
        "transformer.conv2": (width, width, 3, 1),
    }
    return _with_biases(convolutions) | _whisper(config, ["attention"])


def _whisper(config: dict[str, Any], attentions: list[str]) -> Shapes:
    width = config["hidden_size"]
    layer: Shapes = {"mlp.fc": (4 * width, width), "mlp.proj": (width, 4 * width)}
    for name in attentions:
        layer |= {f"{name}.qkv": (3 * width, width), f"{name}.dense": (width, width)}
    layer |= {f"{name}_layernorm": (width,) for name in [*attentions, "mlp"]}
    positions = (config["max_position_embeddings"], width)
    return {
        "transformer.position_embedding.weight": positions,
        **_with_biases(_in_layers(config, layer) | {"transformer.ln_f": (width,)}),
    }


def _llama(config: dict[str, Any]) -> Shapes:
    width, inner = config["hidden_size"], config["intermediate_size"]
    qkv = width + 2 * config["num_key_value_heads"] * width // config["num_attention_heads"]
    layer: Shapes = {
        "input_layernorm.weight": (width,),
        "post_layernorm.weight": (width,),
        "attention.qkv.weight": (qkv, width),
        "attention.dense.weight": (width, width),
        "mlp.fc.weight": (inner, width),
        "mlp.gate.weight": (inner, width),
        "mlp.proj.weight": (width, inner),
    }
    if config.get("attn_bias"):
        layer["attention.qkv.bias"] = (qkv,)
    shapes = _vocabulary(config) | _in_layers(config, layer) | {"transformer.ln_f.weight": (width,)}
    for head in range(config.get("num_medusa_heads", 0)):
        shapes[f"medusa_heads.{head}.lm_head.weight"] = (config["vocab_size"], width)
        shapes |= _with_biases({f"medusa_heads.{head}.medusa_layers.0.linear": (width, width)})
    return shapes


def _vocabulary(config: dict[str, Any]) -> Shapes:
    names = ("transformer.vocab_embedding.weight", "lm_head.weight")
    return dict.fromkeys(names, (config["vocab_size"], config["hidden_size"]))


def _in_layers(config: dict[str, Any], layer: Shapes) -> Shapes:
    count = config["num_hidden_layers"]
    return {f"transformer.layers.{n}.{name}": layer[name] for n in range(count) for name in layer}


def _with_biases(modules: Shapes) -> Shapes:
    weights = {f"{name}.weight": shape for name, shape in modules.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in modules.items()}
