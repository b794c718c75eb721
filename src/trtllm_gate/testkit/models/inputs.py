"""Seeded inputs. The same arguments give the same values everywhere."""

import numpy as np

from trtllm_gate.testkit.models.audio import SAMPLE_RATE, SAMPLES_PER_FRAME
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.weights import Array, Draw

SILENT_FRAMES = 2


def mel(frames: int, n_mels: int, seed: int) -> Array:
    """A [frames, n_mels] float16 spectrogram: one voice, and a new sound every 6 frames."""
    draw = Draw(3, frames, seed)
    sounds = np.repeat(draw.normalish(frames // 6 + 1, n_mels, std=0.5), 6, axis=0)
    voice = draw.normalish(n_mels, std=0.25)
    return with_silent_ends(voice + sounds[:frames] + draw.normalish(frames, n_mels, std=0.1))


def waveform(frames: int, seed: int) -> Array:
    """Sound for that many frames: a chord of random tones that changes every 6 frames."""
    draw, samples = Draw(6, frames, seed), frames * SAMPLES_PER_FRAME
    pitches = draw.state.randint(100, 4000, 6) + draw.normalish(frames // 6 + 1, 6, std=400)
    times = np.arange(samples)[:, None] / SAMPLE_RATE
    tones = np.sin(2 * np.pi * times * np.repeat(pitches, 6 * SAMPLES_PER_FRAME, axis=0)[:samples])
    return np.asarray(0.05 * tones.sum(axis=1) + draw.normalish(samples, std=0.002), np.float32)


def with_silent_ends(features: Array) -> Array:
    """Zero the frames that the convolutions of a neighbour in the batch can see."""
    features = np.array(features, dtype=np.float16, order="C")
    features[:SILENT_FRAMES] = features[-SILENT_FRAMES:] = 0
    return features


def prompt(model: TextModel, length: int, seed: int) -> list[int]:
    """Ordinary tokens, with no start or end token."""
    tokens: list[int] = Draw(4, length, seed).state.randint(3, model.vocab_size, length).tolist()
    return tokens


def prompt_table(model: TextModel, rows: int, seed: int) -> Array:
    """A [rows, hidden] float16 table, such as an image's patches. Token V + i selects row i."""
    std = float(model.weights["model.embed_tokens.weight"][:512].astype(np.float64).std())
    return Draw(5, rows, seed).normalish(rows, model.hidden_size, std=round(std, 2)).astype("f2")
