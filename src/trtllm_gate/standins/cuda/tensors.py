"""Keeps "cuda" tensors on the CPU, in every thread.

Moving a tensor between host and device copies it, and callers rely on that: the overlap scheduler
overwrites a device buffer while the last step's host copy is still being read. So the storages that
were asked for on the device are marked, and a move in either direction makes a copy here too.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from trtllm_gate.standins.cuda.memory import address_of

_ON_DEVICE = "_trtllm_gate_on_device"
_NATIVE: Any = torch._C.TensorBase


def install() -> None:
    methods: dict[str, Any] = {
        "to": _to,
        "cuda": _cuda,
        "cpu": _cpu,
        "data_ptr": address_of,
        "pin_memory": lambda tensor: tensor.clone(),
        "is_pinned": lambda tensor: not _is_on_device(tensor),
        "record_stream": lambda tensor, stream: None,
        "is_cuda": property(_is_cuda),
    }
    for name in ("new_empty", "new_full", "new_ones", "new_tensor", "new_zeros"):
        methods[name] = on_cpu(getattr(_NATIVE, name))
    for name, method in methods.items():
        setattr(torch.Tensor, name, method)


def names_the_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device.type == "cuda"
    if isinstance(device, str):
        return device.startswith("cuda")
    return type(device) is int


def on_cpu(factory: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """`factory`, taking `device="cuda"` and `pin_memory=True`."""

    @functools.wraps(factory)
    def make(*args: Any, **kwargs: Any) -> torch.Tensor:
        kwargs.pop("pin_memory", None)
        if not names_the_gpu(kwargs.get("device")):
            return factory(*args, **kwargs)
        return _mark(factory(*args, **{**kwargs, "device": "cpu"}))

    return make


def _mark(tensor: torch.Tensor) -> torch.Tensor:
    setattr(tensor.untyped_storage(), _ON_DEVICE, True)
    return tensor


def _is_on_device(tensor: torch.Tensor) -> bool:
    """False also for the result of an operation, wherever its inputs were."""
    return hasattr(tensor.untyped_storage(), _ON_DEVICE)


def _to(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    device = kwargs.get("device", args[0] if args else None)
    if names_the_gpu(device):
        if "device" in kwargs:
            kwargs["device"] = "cpu"
        else:
            args = ("cpu", *args[1:])
        moved = _NATIVE.to(tensor, *args, **kwargs)
        if moved is tensor and not _is_on_device(tensor):
            moved = tensor.clone()
        return _mark(moved)
    moved = _NATIVE.to(tensor, *args, **kwargs)
    if moved is tensor and isinstance(device, str) and _called_by_the_release():
        return tensor.clone()
    return moved


def _cuda(tensor: torch.Tensor, device: object = None, non_blocking: bool = False) -> Any:
    return _to(tensor, "cuda")


def _cpu(tensor: torch.Tensor, **kwargs: Any) -> Any:
    moved = _NATIVE.cpu(tensor, **kwargs)
    if moved is tensor and (_is_on_device(tensor) or _called_by_the_release()):
        return tensor.clone()
    return moved


def _is_cuda(tensor: torch.Tensor) -> bool:
    return not tensor.is_meta and _called_by_the_release()


def _called_by_the_release() -> bool:
    """Whether the caller of the tensor's method is. Other libraries are told the truth."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("tensorrt_llm.")
