"""As much of torch as the harness asks about. It imports in no time."""

import os
from types import SimpleNamespace

__version__ = "0.0"
version = SimpleNamespace(cuda="13.0")
_gpus = os.environ.get("FAKE_GPU", "Fake L4").split(",")
_id = os.environ.get("FAKE_GPU_ID", "selftest")  # which names its lock
cuda = SimpleNamespace(
    is_available=lambda: _gpus != ["cpu"],
    is_initialized=lambda: False,
    device_count=lambda: len(_gpus),
    get_device_properties=lambda at: SimpleNamespace(name=_gpus[at], uuid=_id + "+" * at),
)
