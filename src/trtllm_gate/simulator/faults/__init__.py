"""Faults: each breaks one mechanism of the healthy simulator, the way a real bug did.

catalogue.toml lists them. `some-name` is the function `some_name` in its section's module.
"""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.util.tomlfile import read_toml


@dataclass(frozen=True)
class Fault:
    module: str
    after: str  # the report or the code that it is modelled on
    silent: bool = False  # no error, exception or log line gives it away


FAULTS = {
    name: Fault(module, **details)
    for module, section in read_toml(Path(__file__).with_name("catalogue.toml")).items()
    for name, details in section.items()
}


def inject(names: Iterable[str], *, building: bool = False) -> None:
    for name in names:
        if (module := FAULTS[name].module) == "build" or not building:
            getattr(importlib.import_module(f"{__name__}.{module}"), name.replace("-", "_"))()
