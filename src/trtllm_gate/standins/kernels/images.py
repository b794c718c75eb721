"""What image models need beside the usual kernels: attention with no cache, and torchvision."""

import importlib.util
import itertools
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.kernels.arithmetic import attend
from trtllm_gate.standins.release import has_file
from trtllm_gate.standins.stubs import provide

PADDING_MASK = 0
_HUGE = 8192


@kernel
def attend_without_cache(call: SimpleNamespace) -> None:
    """The attention operator for an image encoder: each sequence sees all of itself."""
    if call.mask_type != PADDING_MASK or call.position_embedding_type:
        raise NoStandIn("attention with no KV cache, and with a causal mask or rope")
    heads = [call.num_heads, call.num_kv_heads, call.num_kv_heads]
    q, k, v = call.q.unflatten(1, (-1, call.head_size)).split(heads, 1)
    ends = [0, *itertools.accumulate(call.host_context_lengths.tolist())]
    scale = 1 / (math.sqrt(call.head_size) * call.q_scaling)
    call.output[: ends[-1]] = _each_sequence(q, k, v, ends, scale).flatten(1)


@kernel
def flash_attn_varlen_func(
    q: Tensor, k: Tensor, v: Tensor, q_ends: Tensor, k_ends: Tensor, *longest: int, **options: Any
) -> Tensor:
    if any(options.values()) or not torch.equal(q_ends, k_ends):
        raise NoStandIn(f"flash_attn_varlen_func with {options}")
    return _each_sequence(q, k, v, q_ends.tolist(), q.shape[-1] ** -0.5)


def _each_sequence(q: Tensor, k: Tensor, v: Tensor, ends: list[int], scale: float) -> Tensor:
    spans = itertools.starmap(slice, itertools.pairwise(ends))
    return torch.cat([attend(q[span], k[span], v[span], None, scale) for span in spans])


class ToTensor:
    def __call__(self, image: Any) -> Tensor:
        return torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous() / 255


class ToPILImage:
    def __call__(self, image: Tensor) -> Any:
        from PIL import Image

        return Image.fromarray((image * 255).byte().permute(1, 2, 0).numpy())


def pad(image: Tensor, padding: list[int], fill: float, padding_mode: str) -> Tensor:
    left, top, right, bottom = map(int, padding)
    return torch.nn.functional.pad(image, (left, right, top, bottom), padding_mode, fill)


def _small_if_huge(new: Callable[..., Any]) -> Callable[..., Any]:
    """A release measures its memory with a blank image of 16384 by 16384 pixels.

    Its processor then shrinks that, which takes minutes without torchvision. So it starts smaller.
    """

    def new_image(mode: str, size: Sequence[int], *args: Any, **kwargs: Any) -> Any:
        return new(
            mode, [side // 32 for side in size] if min(size) > _HUGE else size, *args, **kwargs
        )

    return new_image


class _NoVideos:
    """Qwen's processor wants a video processor, which transformers has only with torchvision."""

    model_input_names: tuple[str, ...] = ()

    @classmethod
    def from_pretrained(cls, *args: object, **kwargs: object) -> "_NoVideos":
        return cls()

    def to_dict(self) -> dict[str, Any]:
        return {}

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise NoStandIn("videos")


def _sdpa_for_flash_attention(config: Any, **options: object) -> Any:
    """For a release that asks transformers 4.53's own image encoder to use FlashAttention."""
    config._attn_implementation = "sdpa"
    return config


def install() -> None:
    provide("flash_attn.flash_attn_interface", flash_attn_varlen_func)
    provide("torchvision.transforms", ToTensor, ToPILImage)
    provide("torchvision.transforms.v2.functional", pad)
    if has_file("_torch/models"):
        do_without_torchvision()


def do_without_torchvision() -> None:
    """Let transformers' processors and image encoders run with Pillow alone."""
    if importlib.util.find_spec("torchvision") or not importlib.util.find_spec("PIL"):
        return
    from PIL import Image
    from transformers import PreTrainedModel, processing_utils

    PreTrainedModel._check_and_enable_flash_attn_2 = staticmethod(_sdpa_for_flash_attention)  # type: ignore[attr-defined]
    Image.new = _small_if_huge(Image.new)
    for name in ("AutoVideoProcessor", "BaseVideoProcessor"):
        setattr(processing_utils.transformers_module, name, _NoVideos)
