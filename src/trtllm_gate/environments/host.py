"""An environment that the user made. We read it, and never write to it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.errors import InputError
from trtllm_gate.jsonfile import decode
from trtllm_gate.redact import redact

RUNTIME_MODULES = ("tensorrt_llm", "torch", "triton", "numpy", "transformers")

_TIMEOUT = 120


@dataclass(frozen=True)
class Host:
    python: str
    version: str
    sites: list[str]
    scripts: list[str]
    distributions: dict[str, str]
    modules: list[str]  # those of RUNTIME_MODULES that it can find

    @property
    def has_runtime(self) -> bool:
        return "tensorrt_llm" in self.modules


def survey(python: Path) -> Host:
    """Ask an interpreter what it has. None of its packages is imported."""
    source = Path(__file__).with_name("inventory.py").read_text()
    command = [str(python), "-B", "-c", source, *RUNTIME_MODULES]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, check=False
        )
    except OSError as error:
        raise InputError(f"{python} does not start: {error.strerror}") from error
    except subprocess.TimeoutExpired:
        raise InputError(f"{python} did not answer within {_TIMEOUT} s") from None
    try:
        return decode(Host, json.loads(done.stdout.splitlines()[-1]))
    except (ValueError, IndexError):
        said = redact(done.stderr.decode(errors="replace")).strip()[-500:]
        raise InputError(f"{python} is not a working Python 3.10 or later. {said}") from None
