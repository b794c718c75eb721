"""Whisper models, with openai-whisper's names for dimensions and tensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trtllm_gate.testkit.models.weights import Array, Draw, Weights, as_float16, digest_of

WIDTH, HEADS, LAYERS = 128, 2, 2
VOCABULARY = 51865  # the multilingual models', so that real prompts are valid
END_OF_TEXT = 50257


@dataclass(frozen=True, eq=False)
class Whisper:
    name: str
    dims: dict[str, int]
    weights: Weights

    @cached_property
    def digest(self) -> str:
        return digest_of(self.dims, self.weights)

    @property
    def n_mels(self) -> int:
        return self.dims["n_mels"]

    @property
    def multilingual(self) -> bool:
        return self.dims["n_vocab"] >= VOCABULARY

    @property
    def num_languages(self) -> int:
        return self.dims["n_vocab"] - 51765 - self.multilingual


def sinusoids(length: int, width: int) -> Array:
    """The encoder's position table, which is computed and not learned."""
    angles = np.outer(np.arange(length), np.geomspace(1, 1 / 10000, width // 2))
    return np.hstack([np.sin(angles), np.cos(angles)])


def tiny_whisper(n_mels: int = 80) -> Whisper:
    """A random Whisper whose every token depends on the audio, and which never ends by itself."""
    draw = Draw(1, n_mels)
    dims = {"n_mels": n_mels, "n_vocab": VOCABULARY, "n_audio_ctx": 1500, "n_text_ctx": 448}
    for side in ("audio", "text"):
        dims |= {f"n_{side}_state": WIDTH, f"n_{side}_head": HEADS, f"n_{side}_layer": LAYERS}
    weights = _encoder(draw, n_mels) | _decoder(draw)
    return Whisper(f"tiny-whisper-{n_mels}", dims, as_float16(weights))


def _encoder(draw: Draw, n_mels: int) -> Weights:
    weights = _linear(draw, "encoder.conv1", WIDTH, n_mels, 3, gain=3.0)
    # The runtime joins a batch's clips before the convolutions. With no bias here, and silence at
    # each end of every clip, a neighbour changes nothing.
    weights["encoder.conv1.bias"][:] = 0
    weights |= _linear(draw, "encoder.conv2", WIDTH, WIDTH, 3, gain=2.5)
    for layer in range(LAYERS):
        block = f"encoder.blocks.{layer}"
        weights |= _attention(draw, f"{block}.attn", sharpness=1.3, gain=1.0)
        weights |= _mlp(draw, block, gain=0.7)
    return weights | _norm(draw, "encoder.ln_post")


def _decoder(draw: Draw) -> Weights:
    embedding = draw.normalish(VOCABULARY, WIDTH, std=0.2)
    embedding[END_OF_TEXT] = 0
    weights = {
        "decoder.token_embedding.weight": embedding,
        "decoder.positional_embedding": draw.normalish(448, WIDTH, std=0.4),
    }
    for layer in range(LAYERS):
        block = f"decoder.blocks.{layer}"
        weights |= _attention(draw, f"{block}.attn", sharpness=1.5, gain=0.4)
        weights |= _attention(draw, f"{block}.cross_attn", sharpness=2.0, gain=0.4)
        weights |= _mlp(draw, block, gain=0.4)
    weights |= _norm(draw, "decoder.ln")
    # The output layer is the embedding, so without these signs each token would predict itself.
    weights["decoder.ln.weight"][::2] *= -1
    return weights


def _attention(draw: Draw, name: str, sharpness: float, gain: float) -> Weights:
    """Flat attention would average the input away: `sharpness` squared is the scores' spread."""
    return {
        **_norm(draw, f"{name}_ln"),
        **_linear(draw, f"{name}.query", WIDTH, WIDTH, gain=sharpness),
        f"{name}.key.weight": draw.matrix(WIDTH, WIDTH, gain=sharpness),
        **_linear(draw, f"{name}.value", WIDTH, WIDTH, gain=1.0),
        **_linear(draw, f"{name}.out", WIDTH, WIDTH, gain=gain),
    }


def _mlp(draw: Draw, block: str, gain: float) -> Weights:
    return {
        **_norm(draw, f"{block}.mlp_ln"),
        **_linear(draw, f"{block}.mlp.0", 4 * WIDTH, WIDTH, gain=1.0),
        **_linear(draw, f"{block}.mlp.2", WIDTH, 4 * WIDTH, gain=gain),
    }


def _linear(draw: Draw, name: str, *shape: int, gain: float) -> Weights:
    return {
        f"{name}.weight": draw.matrix(*shape, gain=gain),
        f"{name}.bias": draw.normalish(shape[0], std=0.1 * gain),
    }


def _norm(draw: Draw, name: str) -> Weights:
    return {f"{name}.weight": draw.scale(WIDTH), f"{name}.bias": draw.normalish(WIDTH, std=0.1)}
