"""Finds a tensor by its address, as kernels and TensorRT are given nothing else."""

import collections
import math
import weakref
from collections.abc import Sequence

import torch

from trtllm_gate.standins.errors import refusal

_SMALL_BYTES = 1 << 22

_storages: "weakref.WeakValueDictionary[int, torch.UntypedStorage]" = weakref.WeakValueDictionary()
# On a GPU the address of a temporary stays good for a while, since torch keeps freed memory.
_recent: collections.deque[torch.UntypedStorage] = collections.deque(maxlen=64)


def address_of(tensor: torch.Tensor) -> int:
    """Takes the place of `Tensor.data_ptr`, so that every address in use is known."""
    address = torch._C.TensorBase.data_ptr(tensor)
    if address:
        storage = tensor.untyped_storage()
        _storages[storage.data_ptr()] = storage
        if storage.nbytes() <= _SMALL_BYTES:
            _recent.append(storage)
    return address


def tensor_at(address: int, dtype: torch.dtype, shape: Sequence[int] | None = None) -> torch.Tensor:
    """A view of the memory at `address`. With no shape it is flat, up to its allocation's end."""
    if shape is not None and math.prod(shape) == 0:
        return torch.empty(tuple(shape), dtype=dtype)
    storage = _storage_holding(address)
    offset = address - storage.data_ptr()
    available = (storage.nbytes() - offset) // dtype.itemsize
    if shape is None:
        shape = [available]
    if math.prod(shape) > available or offset % dtype.itemsize:
        raise illegal_access(f"{list(shape)} of {dtype} does not fit at {address:#x}")
    with torch.inference_mode(False):
        flat = torch.empty(0, dtype=dtype)
        flat.set_(storage, offset // dtype.itemsize, [math.prod(shape)], [1])
        return flat.view(tuple(shape))


def _storage_holding(address: int) -> torch.UntypedStorage:
    exact = _storages.get(address)
    if exact is not None and exact.data_ptr() == address:
        return exact
    for reference in _storages.valuerefs():
        storage = reference()
        if storage is not None and 0 <= address - storage.data_ptr() < storage.nbytes():
            return storage
    raise illegal_access(f"nothing is allocated at {address:#x}")


def illegal_access(reason: str) -> RuntimeError:
    return refusal(RuntimeError(f"CUDA error: an illegal memory access was encountered ({reason})"))
