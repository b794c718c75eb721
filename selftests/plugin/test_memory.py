import subprocess
import sys

import pytest
from rig import Suite

from trtllm_gate.plugin.worker.memory import MemoryWatch, keeps_growing
from trtllm_gate.records.signatures import CheckFailed

SHAPES = {
    "leak": (lambda n: n, True),
    "leak-under-garbage": (lambda n: n + 300 * (n % 3), True),
    "leak-in-jumps": (lambda n: n // 10 * 10, True),
    "level": (lambda n: 300 * (n % 3), False),
    "cache-that-fills": (lambda n: 5 * min(n, 50), False),
    "cache-that-levels-off": (lambda n: 2000 * n // (n + 10), False),
    "one-jump": (lambda n: 500 if n > 70 else 0, False),
    "too-little-to-tell": (lambda n: n / 10, False),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_steady_growth_counts(shape):
    mebibytes, growing = SHAPES[shape]
    samples = [int((900 + mebibytes(n)) * 2**20) for n in range(100)]
    assert keeps_growing(samples) == growing
    assert not keeps_growing(samples[:14])


def test_a_child_that_leaks_is_named():
    program = "import sys\nkept = []\nfor _ in sys.stdin: kept.append(b'x' * 3_000_000); print()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    watch = MemoryWatch()
    with subprocess.Popen([sys.executable, "-uc", program], **pipes) as child:
        for _ in range(15):
            child.stdin.write(b"\n")
            child.stdout.readline()
            watch.sample()
    with pytest.raises(CheckFailed, match=f"its child {child.pid} kept growing") as failure:
        watch.assert_level()
    assert failure.value.signature == "memory-growth"


SOAKED = """
from trtllm_gate.plugin.worker import soak as module

module.SHORT_ROUNDS = 15  # so that the test needs no time

def test_leaks(soak):
    kept = []
    soak(lambda _: kept.append(b"x" * 3_000_000))

def test_frees(soak):
    soak(lambda _: len(b"x" * 3_000_000))
"""


def test_a_soak_fails_on_a_leak(tmp_path):
    run = Suite(tmp_path, SOAKED).run("--soak=0.001")
    assert run.says("test_leaks") == ("failed", "memory-growth")
    assert run.says("test_frees") == ("passed", "")
