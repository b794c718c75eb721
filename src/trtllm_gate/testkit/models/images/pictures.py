"""Seeded pictures, as the `LLM` class and the server take them."""

import base64
import io

import numpy as np
import torch

from trtllm_gate.testkit.models.weights import Draw


def picture(height: int, width: int, seed: int) -> torch.Tensor:
    """[3, height, width], from 0 to 1. It is smooth, so that every library scales it alike."""
    colours = Draw(10, height, width, seed).normalish(1, 3, height // 7, width // 7, std=55) + 128
    coarse = torch.from_numpy(colours.astype(np.float32))
    smooth = torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")
    return smooth[0].round() / 255


def data_url(pixels: torch.Tensor) -> str:
    """The picture as a PNG, which holds it exactly."""
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray((pixels * 255).round().byte().permute(1, 2, 0).numpy()).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
