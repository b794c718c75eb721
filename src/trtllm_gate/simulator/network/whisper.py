"""Whisper's encoder and decoder."""

import torch
from torch import Tensor
from torch.nn import functional

from trtllm_gate.simulator import native
from trtllm_gate.simulator.network.attention import PagedAttention, SelfAttention, StepTokens, ints
from trtllm_gate.simulator.network.engine import DEVICE, DTYPE, Engine
from trtllm_gate.simulator.network.pool import Pool


class WhisperEncoder:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def encode(self, clips: list[Tensor], declared: list[int]) -> list[Tensor]:
        """The clips are joined before the convolutions, and get a position per declared output."""
        frames = torch.cat([clip.to(DEVICE, DTYPE) for clip in clips])
        output = self.forward(frames, [len(clip) for clip in clips], self.positions(declared))
        return self.split(output, declared)

    def forward(self, frames: Tensor, clip_frames: list[int], positions: list[int]) -> Tensor:
        x = self.convolve(frames)
        native.broadcast(len(positions), len(x))
        x = x + self.engine.weights["transformer.position_embedding.weight"][ints(positions)]
        lengths = self.attention_lengths([(count + 1) // 2 for count in clip_frames])
        for name in self.engine.layers:
            x = x + self._attention(f"{name}.attention", x, lengths)
            x = x + _mlp(self.engine, name, x)
        return _norm(self.engine, "transformer.ln_f", x)

    def convolve(self, frames: Tensor) -> Tensor:
        x, weights = frames.T[None], self.engine.weights
        for name, stride in (("transformer.conv1", 1), ("transformer.conv2", 2)):
            kernel, bias = weights[f"{name}.weight"][..., 0], weights[f"{name}.bias"]
            x = _gelu(functional.conv1d(x, kernel, bias, stride, padding=1))
        return x[0].T

    def positions(self, declared: list[int]) -> list[int]:
        return [position for length in declared for position in range(length)]

    def attention_lengths(self, lengths: list[int]) -> list[int]:
        """Each clip attends to itself alone."""
        return lengths

    def split(self, output: Tensor, declared: list[int]) -> list[Tensor]:
        if (wanted := sum(declared) * output.shape[1]) > output.numel():
            raise RuntimeError(f"slice {wanted} exceeds buffer size {output.numel()}")
        return list(output.split_with_sizes(declared))

    def _attention(self, name: str, x: Tensor, lengths: list[int]) -> Tensor:
        parts = self.engine.qkv(name, _norm(self.engine, f"{name}_layernorm", x))
        q, k, v = (part.transpose(0, 1)[None].split_with_sizes(lengths, 2) for part in parts)
        clips = list(map(functional.scaled_dot_product_attention, q, k, v))
        attended = torch.cat(clips, dim=2)[0].transpose(0, 1).flatten(1)
        return self.engine.linear(f"{name}.dense", attended)


class WhisperDecoder:
    def __init__(self, engine: Engine, pool: Pool, cross_pool: Pool) -> None:
        self.engine, self.pool, self.cross_pool = engine, pool, cross_pool

    def cache_audio(self, audio: Tensor, slots: list[int]) -> None:
        rows = ints(self.cross_pool.rows(slots, 0, len(audio)))
        for layer, name in enumerate(self.engine.layers):
            _, keys, values = self.engine.qkv(f"{name}.cross_attention", audio)
            self.cross_pool.write(layer, rows, keys, values)

    def hidden_states(self, spans: list[StepTokens]) -> Tensor:
        engine, own = self.engine, SelfAttention(self.pool, spans)
        audio = PagedAttention(self.cross_pool, spans, cross=True)
        tokens = ints([token for span in spans for token in span.tokens])
        positions = ints([position for span in spans for position in span.positions])
        x = engine.weights["transformer.vocab_embedding.weight"][tokens]
        x = x + engine.weights["transformer.position_embedding.weight"][positions]
        for layer, name in enumerate(engine.layers):
            attended = own.attend(layer, *self._qkv(f"{name}.self_attention", x))
            x = x + engine.linear(f"{name}.self_attention.dense", attended)
            attended = audio(layer, self._qkv(f"{name}.cross_attention", x)[0])
            x = x + engine.linear(f"{name}.cross_attention.dense", attended)
            x = x + _mlp(engine, name, x)
        return _norm(engine, "transformer.ln_f", x)

    def _qkv(self, name: str, x: Tensor) -> tuple[Tensor, ...]:
        return self.engine.qkv(name, _norm(self.engine, f"{name}_layernorm", x))


def _gelu(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def _norm(engine: Engine, name: str, x: Tensor) -> Tensor:
    weight, bias = engine.weights[f"{name}.weight"], engine.weights[f"{name}.bias"]
    return functional.layer_norm(x, weight.shape, weight, bias)


def _mlp(engine: Engine, layer: str, x: Tensor) -> Tensor:
    wide = engine.linear(f"{layer}.mlp.fc", _norm(engine, f"{layer}.mlp_layernorm", x))
    return engine.linear(f"{layer}.mlp.proj", _gelu(wide))
