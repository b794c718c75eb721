"""A trained Llama's or Qwen2's configuration, cut down to what our checkpoints can express."""

from trtllm_gate.testkit.models.networks import Config
from trtllm_gate.testkit.models.sources import end_ids

FAMILIES = ("llama", "qwen2")
# The sizes that TensorRT-LLM has a generation attention kernel for.
HEAD_SIZES = (32, 48, 64, 80, 96, 104, 112, 128, 144, 160, 192, 224, 256)
_SIZES = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "max_position_embeddings",
)
_SWITCHES = ("attention_bias", "mlp_bias", "use_sliding_window", "rope_interleaved")


def plain_config(original: Config) -> Config:
    """In the keys of transformers 4, which 5 reads too."""
    family, rope = original["model_type"], _rope(original)
    scaling = {key: value for key, value in rope.items() if key not in ("rope_theta", "type")}
    return {
        **{key: original[key] for key in _SIZES},
        **dict.fromkeys(("torch_dtype", "dtype"), "float16"),
        **({"rope_scaling": scaling} if rope["rope_type"] != "default" else {}),
        "architectures": [_architecture(family)],
        "model_type": family,
        "num_key_value_heads": original.get("num_key_value_heads")
        or original["num_attention_heads"],
        "hidden_act": "silu",
        "rms_norm_eps": original.get("rms_norm_eps", 1e-6),
        "rope_theta": float(rope["rope_theta"]),
        "tie_word_embeddings": False,
        "bos_token_id": original.get("bos_token_id"),
        "eos_token_id": end_ids(original)[0],
    }


def is_convertible(config: Config) -> bool:
    if (family := config.get("model_type")) not in FAMILIES:
        return False
    size = config["hidden_size"] // config["num_attention_heads"]
    return (
        _architecture(family) in (config.get("architectures") or [_architecture(family)])
        and not any(config.get(name) for name in _SWITCHES)
        and config.get("hidden_act", "silu") == "silu"
        and _rope(config)["rope_type"] in ("default", "llama3")
        and config.get("head_dim") in (None, size)
        and size in HEAD_SIZES
        and bool(end_ids(config))
    )


def _architecture(family: str) -> str:
    return f"{family.capitalize()}ForCausalLM"


def _rope(config: Config) -> Config:
    """transformers 5 has `rope_parameters`, where 4 has `rope_theta` and `rope_scaling`."""
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    theta = config.get("rope_theta", 10000.0)
    return {"rope_theta": theta, "rope_type": given.get("type", "default"), **given}
