"""How long `trtllm-gate --help` takes, alone and for each command. The aim is under 0.3 s."""

import resource
import subprocess
import sys
import time
from statistics import median

from trtllm_gate.cli import COMMANDS

REPEATS = 7


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def once(words: list[str]) -> tuple[float, float]:
    cpu, wall = cpu_of_children(), time.perf_counter()
    subprocess.run([sys.executable, "-m", "trtllm_gate", *words], capture_output=True, check=True)
    return cpu_of_children() - cpu, time.perf_counter() - wall


for words in (["--help"], *([command, "--help"] for command in COMMANDS)):
    cpu, wall = map(median, zip(*(once(words) for _ in range(REPEATS)), strict=True))
    print(f"{' '.join(words):17} {cpu:.2f} s of CPU time, {wall:.2f} s on the clock")
