"""An environment that the user made. We read it, and never write to it."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.jsonfile import decode
from trtllm_gate.util.redact import redact

RUNTIME_MODULES = ("tensorrt_llm", "torch", "triton", "numpy", "transformers")

_TIMEOUT = 120


@dataclass(frozen=True)
class Interpreter:
    python: str
    version: str
    sites: list[str]
    scripts: list[str]
    distributions: dict[str, str]
    modules: list[str]  # those of RUNTIME_MODULES that it can find
    libpython: str = ""  # the path of its shared library, if it has one

    @property
    def has_runtime(self) -> bool:
        return "tensorrt_llm" in self.modules

    @property
    def has_runtime_installed(self) -> bool:
        """As opposed to finding one on PYTHONPATH alone."""
        patterns = ("tensorrt_llm", "tensorrt_llm-*-info", "tensorrt?llm.egg-link")
        return any(any(Path(site).glob(pattern)) for site in self.sites for pattern in patterns)


def survey(python: Path) -> Interpreter:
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
        return decode(Interpreter, json.loads(done.stdout.splitlines()[-1]))
    except (ValueError, IndexError):
        said = redact(done.stderr.decode(errors="replace")).strip()[-500:]
        raise InputError(f"{python} is not a working Python 3.10 or later. {said}") from None
