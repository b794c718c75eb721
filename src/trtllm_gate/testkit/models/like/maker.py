"""Makes a tiny random model that is like a published one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from trtllm_gate.testkit.models import sources, tokenizer
from trtllm_gate.testkit.models.like.drawing import random_weights
from trtllm_gate.testkit.models.like.sensitivity import blind_spots
from trtllm_gate.testkit.models.like.shrinking import shrunk
from trtllm_gate.testkit.models.networks import Config, network_class, settings_of
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.util.errors import InputError

_SUITE_TOKENS = {
    "vocab_size": tokenizer.SIZE,
    "bos_token_id": tokenizer.BEGIN_ID,
    "eos_token_id": tokenizer.END_ID,
    "pad_token_id": None,
}


def load_like(source: str, *, own_tokenizer: bool = True) -> TextModel:
    """A tiny model like the one of that Hugging Face id or folder. No weights are read.

    It has the original's tokenizer and vocabulary, if there is one and `own_tokenizer` asks for it.
    Its embeddings are never tied, since tests need a next token that is partly predictable.
    """
    folder = sources.folder_of(source, "config.json", *sources.TOKENIZER_FILES)
    with refused_as(source):
        config, left_out = _text_part(sources.read_json(folder / "config.json"))
        tokens = folder if own_tokenizer and sources.has_tokenizer(folder) else None
        model = tiny_like(source, config | {"tie_word_embeddings": False}, tokens)
        if blind := blind_spots(model):
            raise InputError(f"a tiny model like it would not notice {' or '.join(blind)}")
    return replace(model, left_out=(*left_out, *model.left_out))


def tiny_like(name: str, published: Config, tokenizer_folder: Path | None = None) -> TextModel:
    """A tiny model of a `config.json`. With no folder, it has the suite's own tokens."""
    config = {key: value for key, value in published.items() if key != sources.REMOTE_CODE}
    config["model_type"] = network_class(config).config_class.model_type
    config |= dict.fromkeys(("dtype", "torch_dtype"), _type_of(config))  # transformers 5 and 4
    left_out = []
    if quantization := config.pop("quantization_config", None):
        left_out.append(f"its {quantization.get('quant_method', 'unnamed')} quantization")
    if tokenizer_folder:
        config |= _own_tokens(config, loaded := sources.load_tokenizer(tokenizer_folder))
        special = {*loaded.added_tokens_decoder, *sources.end_ids(config)}
        spoken: Sequence[int] = [token for token in range(len(loaded)) if token not in special]
    else:
        config |= _SUITE_TOKENS
        spoken = range(len(tokenizer.SPECIAL), tokenizer.SIZE)
    config = shrunk(config)
    weights = random_weights(config, spoken)
    return TextModel(name, config, weights, tokenizer_folder, tuple(left_out))


@contextmanager
def refused_as(source: str) -> Iterator[None]:
    """transformers meets a config.json that it cannot use with errors of many types."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise InputError(f"{source}: no model can be made of its config.json ({reason})") from error


def _text_part(config: Config) -> tuple[Config, list[str]]:
    """Of a model that also takes images, the language model."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    text = config.get("text_config") or {}
    if not (architecture := MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(text.get("model_type", ""))):
        return config, []
    shared = ("dtype", "torch_dtype", "eos_token_id", "quantization_config")
    outer = {key: config[key] for key in shared if key in config}
    return text | outer | {"architectures": [architecture]}, [f"all but its {architecture}"]


def _type_of(config: Config) -> str:
    """A release runs a float32 checkpoint in 16 bits too."""
    given = config.get("dtype") or config.get("torch_dtype")
    return "float16" if given == "float16" else "bfloat16"


def _own_tokens(config: Config, loaded: Any) -> Config:
    settings = settings_of(config)
    ends = config.get("eos_token_id", loaded.eos_token_id)
    if ends in (None, []):
        raise InputError("neither its config.json nor its tokenizer has an end token")
    return {"vocab_size": max(settings.vocab_size, len(loaded)), "eos_token_id": ends}
