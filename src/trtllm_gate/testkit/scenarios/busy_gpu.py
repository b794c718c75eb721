"""Another process that keeps the GPU busy, as a neighbour in production or another worker does."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from trtllm_gate.testkit.checks.scenario import assert_happened

# It takes 400 MB for its matrices, and ends by itself if the test's process dies.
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
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert_happened("busy\n" in (child.stdout or ()), "another process can use the GPU")
            yield
            assert_happened(child.poll() is None, "the other process keeps the GPU busy to the end")
        finally:
            child.kill()
