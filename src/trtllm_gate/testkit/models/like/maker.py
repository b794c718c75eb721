"""Makes a tiny random model that is like a published one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trtllm_gate.testkit.models import fp8, sources, tokenizer
from trtllm_gate.testkit.models.like.drawing import random_weights
from trtllm_gate.testkit.models.like.sensitivity import blind_spots
from trtllm_gate.testkit.models.like.shrinking import shrunk
from trtllm_gate.testkit.models.networks import Config, settings_of, without_remote_code
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.util.errors import InputError

_SUITE_TOKENS = {
    "vocab_size": tokenizer.SIZE,
    "bos_token_id": tokenizer.BEGIN_ID,
    "eos_token_id": tokenizer.END_ID,
    "pad_token_id": None,
}


@dataclass(frozen=True, eq=False)
class LookAlike(TextModel):
    @property
    def rounding(self) -> str:
        return "look-alike" if self.is_bfloat16 else ""


def load_like(source: str, *, own_tokenizer: bool = True, quantized: bool = False) -> TextModel:
    """A tiny model like the one of that Hugging Face id or folder. No weights are read.

    It has the original's tokenizer and vocabulary, if there is one and `own_tokenizer` asks for it.
    Its embeddings are never tied, since tests need a next token that is partly predictable. It has
    FP8 weights if `quantized`, which is for an original that `sources.is_dense_fp8`.
    """
    folder = sources.folder_of(source, *sources.CONFIG_FILES, *sources.TOKENIZER_FILES)
    with sources.refused_as(source):
        config, left_out = _text_part(sources.read_json(folder / "config.json"))
        tokens = folder if own_tokenizer and sources.has_tokenizer(folder) else None
        model = tiny_like(source, config | {"tie_word_embeddings": False}, tokens)
        if blind := blind_spots(model):
            raise InputError(f"a tiny model like it would not notice {' or '.join(blind)}")
        if (scheme := sources.quantization_of(folder)) and not quantized:
            left_out.append(f"its quantization ({scheme})")
    model = replace(model, left_out=tuple(left_out))
    return fp8.in_fp8(model) if quantized else model


def tiny_like(name: str, published: Config, tokenizer_folder: Path | None = None) -> TextModel:
    """A tiny model of a `config.json`, not quantized. With no folder, it has the suite's tokens."""
    config = without_remote_code(published)
    config.pop("quantization_config", None)
    if config["dtype"] != "float16":  # a release runs a float32 checkpoint in 16 bits too
        config |= dict.fromkeys(("dtype", "torch_dtype"), "bfloat16")
    if tokenizer_folder:
        config |= _own_tokens(config, loaded := sources.load_tokenizer(tokenizer_folder))
        special = {*loaded.added_tokens_decoder, *sources.end_ids(config)}
        spoken: Sequence[int] = [token for token in range(len(loaded)) if token not in special]
    else:
        config |= _SUITE_TOKENS
        spoken = range(len(tokenizer.SPECIAL), tokenizer.SIZE)
    config = shrunk(config)
    return LookAlike(name, config, random_weights(config, spoken), tokenizer_folder)


def _text_part(config: Config) -> tuple[Config, list[str]]:
    """Of a model that also takes images, the language model, and a phrase for what is left out."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    if not {"text_config", "vision_config"} & config.keys():
        return config, []
    text = config.get("text_config") or {}
    if not (architecture := MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(text.get("model_type", ""))):
        raise InputError("it takes images, and its language model cannot run without them")
    if architecture == "Llama4ForCausalLM":
        raise InputError("TensorRT-LLM runs Llama 4's language model only with its image encoder")
    outer = {key: config[key] for key in ("dtype", "torch_dtype", "eos_token_id") if key in config}
    return text | outer | {"architectures": [architecture]}, [f"all but its {architecture}"]


def _own_tokens(config: Config, loaded: Any) -> Config:
    ends = config["eos_token_id"] if sources.end_ids(config) else loaded.eos_token_id
    if ends is None:
        raise InputError("neither its config.json nor its tokenizer has an end token")
    return {"vocab_size": max(settings_of(config).vocab_size, len(loaded)), "eos_token_id": ends}
