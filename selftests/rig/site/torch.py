"""As much of torch as the harness asks about. It imports in no time."""

import os
from types import SimpleNamespace

__version__ = "0.0"
version = SimpleNamespace(cuda="13.0")
_gpu = os.environ.get("FAKE_GPU", "Fake L4")
cuda = SimpleNamespace(
    is_available=lambda: _gpu != "cpu",
    is_initialized=lambda: False,
    get_device_properties=lambda index: SimpleNamespace(name=_gpu, uuid="selftest"),
)
