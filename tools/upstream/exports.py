"""What the simulator hands to its users. Only a process that selected it can call these."""

import importlib
import inspect
import pkgutil
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tools.upstream.uses import UNLISTED

PROTOCOLS = ("__enter__", "__exit__", "__iter__")


def exports() -> dict[Any, list[str]]:
    """Each class and function, with the names under which a user can get it."""
    from trtllm_gate.simulator.package import layout

    names = defaultdict(list)
    for module, members in layout().items():
        for name, value in members.items():
            names[value].append(f"tensorrt_llm{module}.{name}")
    return {cls: [UNLISTED + cls.__name__] for cls in _api_classes()} | names


def public_members(cls: type) -> set[str]:
    """Also the annotated ones, which only instances have."""
    ours = [base for base in cls.__mro__ if base.__module__ == cls.__module__]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return {name for name in names if not name.startswith("_") or name in PROTOCOLS}


def _api_classes() -> Iterator[type]:
    from trtllm_gate.simulator import api

    for info in pkgutil.iter_modules(api.__path__, f"{api.__name__}."):
        for _, cls in inspect.getmembers(importlib.import_module(info.name), inspect.isclass):
            if cls.__module__ == info.name:
                yield cls
