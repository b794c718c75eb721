"""`torch`, as the release's modules see it: with a GPU, the native operators, and no compiler."""

from collections.abc import Callable
from typing import Any

import torch

from trtllm_gate.standins import stubs
from trtllm_gate.standins.cuda.tensors import on_cpu

_FACTORIES = """
    arange as_tensor asarray empty empty_like empty_strided eye full full_like linspace ones
    ones_like rand rand_like randint randn randn_like randperm scalar_tensor tensor zeros zeros_like
""".split()  # noqa: SIM905


class Generator(torch.Generator):
    def __new__(cls, device: object = "cpu") -> Any:
        return super().__new__(cls)

    def __init__(self, device: object = "cpu") -> None:
        pass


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
_TORCH = stubs.View(
    torch,
    cuda=_CUDA,
    library=_LIBRARY,
    compile=_uncompiled,
    Generator=Generator,
    ops=stubs.View(torch.ops, **_native_namespaces("ops")),
    classes=stubs.View(torch.classes, **_native_namespaces("classes")),
    **{name: on_cpu(getattr(torch, name)) for name in _FACTORIES},
)
TORCH_VIEWS = {"torch": _TORCH, "torch.cuda": _CUDA, "torch.library": _LIBRARY}
