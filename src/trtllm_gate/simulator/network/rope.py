"""The frequencies of rotary position embeddings."""

import math
from typing import Any

import torch


def scaled(frequencies: torch.Tensor, scaling: dict[str, Any] | None) -> torch.Tensor:
    """Llama 3 slows the waves that are long beside its original context, and blends between."""
    if not scaling:
        return frequencies
    turns = frequencies * scaling["original_max_position_embeddings"] / (2 * math.pi)
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    kept = ((turns - low) / (high - low)).clamp(0, 1)
    return torch.lerp(frequencies / scaling["factor"], frequencies, kept)
