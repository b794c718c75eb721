"""Other processes that keep the GPU busy, as neighbours in production or other workers do."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from trtllm_gate.testkit.checks.scenario import assert_happened

# The GPU gives each process a turn, so more neighbours make the runtime's own work wait longer.
NEIGHBOURS = 3
# Each takes 400 MB for its matrices, and ends by itself if the test's process dies.
_MULTIPLY = """
import os, torch
parent = os.getppid()
matrix = torch.randn(8192, 8192, dtype=torch.float16, device="cuda")
(matrix @ matrix).sum().item()
print("busy", flush=True)
while os.getppid() == parent:
    for _ in range(50):
        matrix @ matrix
    torch.cuda.synchronize()
"""


@contextmanager
def busy_gpu(env: Mapping[str, str]) -> Iterator[None]:
    """Within this block, the worker's GPU has no pause."""
    command = [sys.executable, "-c", _MULTIPLY]
    with ExitStack() as stack:
        children = []
        for _ in range(NEIGHBOURS):
            child = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        started = all("busy\n" in (child.stdout or ()) for child in children)
        assert_happened(started, "other processes can use the GPU")
        yield
        lasted = all(child.poll() is None for child in children)
        assert_happened(lasted, "the other processes keep the GPU busy to the end")
