"""`torch`, as the release's modules see it: with a GPU, the native operators, and no compiler."""

from collections.abc import Callable
from typing import Any

import torch

from trtllm_gate.standins import stubs
from trtllm_gate.standins.cuda.memory import tensor_at
from trtllm_gate.standins.cuda.tensors import on_cpu

_FACTORIES = """
    arange asarray empty empty_like empty_strided eye full full_like linspace ones
    ones_like rand rand_like randint randn randn_like randperm scalar_tensor tensor zeros zeros_like
""".split()  # noqa: SIM905


_MANY_ROWS = 8
_OUTPUTS_AT_ONCE = 4096  # to widen all of a real vocabulary's head costs more than to multiply it


class Generator(torch.Generator):
    def __new__(cls, device: object = "cpu") -> Any:
        return super().__new__(cls)

    def __init__(self, device: object = "cpu") -> None:
        pass


def _linear(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    """For more than a few rows, most CPUs multiply several times faster in float32."""
    is_half = input.dtype == weight.dtype and input.dtype in (torch.float16, torch.bfloat16)
    fits = input.shape[-1] == weight.shape[-1]
    if not (is_half and fits) or input.numel() < _MANY_ROWS * input.shape[-1]:
        return torch.nn.functional.linear(input, weight, bias)
    wide, parts = input.float(), torch.split(weight, _OUTPUTS_AT_ONCE)
    biases = [None] * len(parts) if bias is None else torch.split(bias.float(), _OUTPUTS_AT_ONCE)
    outputs = [
        torch.nn.functional.linear(wide, part.float(), own_bias).to(input.dtype)
        for part, own_bias in zip(parts, biases, strict=True)
    ]
    return torch.cat(outputs, -1)


def _layer_norm(
    input: torch.Tensor, shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """The release compiles this call, and so may give it weights of another type than the input."""
    weight, bias = (None if each is None else each.to(input.dtype) for each in (weight, bias))
    return torch.nn.functional.layer_norm(input, shape, weight, bias, eps)


def _as_tensor(data: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
    """The release also passes objects that only name some memory on the GPU."""
    if isinstance(data, torch.Tensor) or not hasattr(data, "__cuda_array_interface__"):
        return on_cpu(torch.as_tensor)(data, *args, **kwargs)
    described = data.__cuda_array_interface__
    if described.get("strides") is None:
        return tensor_at(described["data"][0], data.dtype, described["shape"])
    strides = [stride // data.dtype.itemsize for stride in described["strides"]]
    return tensor_at(described["data"][0], data.dtype).as_strided(described["shape"], strides)


def _autocast(device_type: str, **options: Any) -> Any:
    return torch.autocast("cpu", **options)


def _uncompiled(function: Any = None, *args: Any, **options: Any) -> Any:
    """`torch.compile`, with or without arguments. The function runs as it is written."""
    return _uncompiled if function is None else function


def _custom_op(name: str, function: Any = None, /, **options: Any) -> Any:
    """An operator that the release writes in Python is called as a plain function.

    A graph then captures what it launches and not the Python around that, as on a GPU.
    """
    namespace, _, operator = name.partition("::")

    def define(function: Callable[..., Any]) -> Any:
        vars(function).update(default=function, register_fake=_uncompiled)
        stubs.provide(f"torch.ops.{namespace}", **{operator: function})
        return function

    return define if function is None else define(function)


def _register_fake(operator: object, function: Any = None, /, **options: Any) -> Any:
    """Only the compiler asks for an operator's shapes."""
    return _uncompiled(function)


def _native_namespaces(kind: str) -> dict[str, Any]:
    return {name: stubs.module(f"torch.{kind}.{name}") for name in ("trtllm", "tensorrt_llm")}


_CUDA = stubs.module("torch.cuda")
_LIBRARY = stubs.View(torch.library, custom_op=_custom_op, register_fake=_register_fake)
_FUNCTIONAL = stubs.View(torch.nn.functional, linear=_linear, layer_norm=_layer_norm)
_NN = stubs.View(torch.nn, functional=_FUNCTIONAL)
_TORCH = stubs.View(
    torch,
    nn=_NN,
    nested=stubs.View(torch.nested, nested_tensor=on_cpu(torch.nested.nested_tensor)),
    cuda=_CUDA,
    library=_LIBRARY,
    as_tensor=_as_tensor,
    autocast=_autocast,
    compile=_uncompiled,
    Generator=Generator,
    ops=stubs.View(torch.ops, **_native_namespaces("ops")),
    classes=stubs.View(torch.classes, **_native_namespaces("classes")),
    **{name: on_cpu(getattr(torch, name)) for name in _FACTORIES},
)
TORCH_VIEWS = {"torch": _TORCH, "torch.cuda": _CUDA, "torch.nn": _NN, "torch.library": _LIBRARY}
