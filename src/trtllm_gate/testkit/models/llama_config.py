"""A trained Llama's or Qwen2's configuration, cut down to what our checkpoints can express."""

from collections.abc import Iterator
from typing import Any

import torch

from trtllm_gate.util.errors import InputError

Config = dict[str, Any]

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


def plain_config(source: str, original: Config) -> Config:
    """In the keys of transformers 4, which 5 reads too."""
    if unfit := list(_unfit(original)):
        raise InputError(f"{source} has {' and '.join(unfit)}, which the suite cannot convert")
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
        "eos_token_id": _end_id(original),
    }


def llama_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {key: value for key, value in config.items() if "dtype" not in key}
    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(AutoConfig.for_model(**sizes))  # type: ignore[no-untyped-call]
    return {name: tuple(value.shape) for name, value in network.named_parameters()}


def _unfit(config: Config) -> Iterator[str]:
    expected = _architecture(config["model_type"])
    if expected not in (found := config.get("architectures") or [expected]):
        yield f"the architecture {found[0]!r}"
    yield from (f"{name} switched on" for name in _SWITCHES if config.get(name))
    if (activation := config.get("hidden_act", "silu")) != "silu":
        yield f"the activation {activation!r}"
    if (kind := _rope(config)["rope_type"]) not in ("default", "llama3"):
        yield f"RoPE scaling of the type {kind!r}"
    size = config["hidden_size"] // config["num_attention_heads"]
    if config.get("head_dim") not in (None, size):
        yield f"a head_dim of {config['head_dim']} in place of {size}"
    elif size not in HEAD_SIZES:
        yield f"heads of size {size} (TensorRT-LLM has no kernel for them)"
    if _end_id(config) is None:
        yield "no eos_token_id"


def _architecture(family: str) -> str:
    return f"{family.capitalize()}ForCausalLM"


def _rope(config: Config) -> Config:
    """transformers 5 has `rope_parameters`, where 4 has `rope_theta` and `rope_scaling`."""
    given = config.get("rope_parameters") or config.get("rope_scaling") or {}
    theta = config.get("rope_theta", 10000.0)
    return {"rope_theta": theta, "rope_type": given.get("type", "default"), **given}


def _end_id(config: Config) -> int | None:
    """A request has one end id, so the first of a list stands for it."""
    ids = config.get("eos_token_id")
    return next(iter(ids), None) if isinstance(ids, list) else ids
