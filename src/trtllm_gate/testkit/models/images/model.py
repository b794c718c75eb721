"""A tiny image model: a look-alike language model, with a random image encoder in front of it."""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from trtllm_gate.testkit.models import tokenizer
from trtllm_gate.testkit.models.images.families import FAMILIES, Family
from trtllm_gate.testkit.models.like.drawing import random_weights, rounded
from trtllm_gate.testkit.models.like.maker import LookAlike, tiny_like
from trtllm_gate.testkit.models.networks import tensor_shapes
from trtllm_gate.testkit.models.trained import INDEX
from trtllm_gate.testkit.models.weights import Array, Draw

VOCABULARY = tokenizer.SIZE + 16
# A published rope's waves are too long to tell the rows and columns of a tiny image apart.
_CHANGES = {"rope_theta": 10.0, "tie_word_embeddings": False}
_OF_THE_ENCODER = re.compile(r"(visual|vision_tower|multi_modal_projector|image_newline)\b.*")
# Releases put an image's placeholder before or after the text, or leave that to the template. This
# one gives the same prompt in every case: the text, the placeholders, and a colon.
_CHAT_TEMPLATE = """
{%- for message in messages -%}
{%- if message.content is string -%}
{{ message.content.replace(IMAGE, '').strip() }}{{ IMAGE * message.content.count(IMAGE) }}
{%- else -%}
{%- for part in message.content if part.type == 'text' -%}{{ part.text.strip() }}{%- endfor -%}
{%- for part in message.content if 'image' in part.type -%}{{ IMAGE }}{%- endfor -%}
{%- endif -%}
{%- endfor -%}:
""".strip()


@dataclass(frozen=True, eq=False)
class ImageModel(LookAlike):
    @property
    def family(self) -> Family:
        return FAMILIES[self.name]

    def prompt(self, *parts: str | torch.Tensor) -> dict[str, Any]:
        """What the `LLM` class takes, for texts and images in this order."""
        text = "".join(each if isinstance(each, str) else self.family.placeholder for each in parts)
        images = [each for each in parts if not isinstance(each, str)]
        return {"prompt": text} | ({"multi_modal_data": {"image": images}} if images else {})

    def save_pretrained(self, folder: Path) -> None:
        super().save_pretrained(folder)
        self.save_processor(folder)
        # Published models come in several files, and 1.0 cannot load LLaVA without their index.
        index = {"metadata": {}, "weight_map": dict.fromkeys(self.weights, "model.safetensors")}
        (folder / INDEX).write_text(json.dumps(index))

    def save_processor(self, folder: Path) -> None:
        family = self.family
        template = _CHAT_TEMPLATE.replace("IMAGE", repr(family.placeholder))
        tokenizer.save_tokenizer_for_images(folder, family.tokens, template)
        named = {"processor_class": family.processor["processor_class"]}
        for name, content in {
            "processor_config.json": family.processor,
            "preprocessor_config.json": family.image_processor | named,
            "chat_template.json": {"chat_template": template},
        }.items():
            (folder / name).write_text(json.dumps(content, indent=2))


def tiny_image_model(name: str) -> ImageModel:
    family = FAMILIES[name]
    text = tiny_like(name, family.text | _CHANGES).config
    text |= {"vocab_size": VOCABULARY}
    weights = random_weights(text, range(len(tokenizer.SPECIAL), tokenizer.SIZE))
    if family.nests_text:
        weights = {f"language_model.{key}": value for key, value in weights.items()}
        shared = ("dtype", "torch_dtype", "vocab_size", "eos_token_id", "tie_word_embeddings")
        config = {key: text[key] for key in shared} | {"text_config": text} | family.config
    else:
        config = text | family.config
    for key, shape in tensor_shapes(config).items():
        if found := _OF_THE_ENCODER.search(key):
            weights[found[0]] = rounded(_encoder_tensor(found[0], shape), torch.bfloat16)
    return ImageModel(name, config, weights)


def _encoder_tensor(name: str, shape: tuple[int, ...]) -> Array:
    draw = Draw(9, zlib.crc32(name.encode()))
    if name.endswith(".bias"):
        return draw.normalish(*shape, std=0.2)
    if name.endswith(("class_embedding", "position_embedding.weight", "image_newline")):
        return draw.normalish(*shape, std=0.7)
    return draw.scale(*shape) if len(shape) == 1 else draw.matrix(*shape)
