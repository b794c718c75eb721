"""The dialect and faults that this process was started with."""

import hashlib
import os
from pathlib import Path

from trtllm_gate import standins
from trtllm_gate.simulator.dialects import DIALECTS
from trtllm_gate.simulator.switch import TARGET_VARIABLE, parse

SELECTION = parse(os.environ.get(TARGET_VARIABLE, "sim"))
DIALECT = DIALECTS[SELECTION.dialect]
FAULT_NAMES = sorted({*SELECTION.faults, *(DIALECT.stock if SELECTION.stock else ())})


def digest() -> str:
    """Names this build of the simulator: its source, the stand-ins', its dialect and faults."""
    folders = Path(__file__).parent, Path(standins.__file__).parent
    sources = sorted(source for folder in folders for source in folder.rglob("*.py"))
    content = b"".join(source.read_bytes() for source in sources)
    return hashlib.sha256(str(SELECTION).encode() + content).hexdigest()[:16]
