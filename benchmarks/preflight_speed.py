"""Time `trtllm-gate preflight` on one script beside griffe's comparison of the whole package.

    python benchmarks/preflight_speed.py OLD_TREE NEW_TREE

Every run is a new process, and preflight keeps no cache. Needs `pip install griffe`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# It reaches every reader: Python, pydantic, the C++ bindings and the build flags.
SCRIPT = """
import subprocess

import tensorrt_llm.bindings.executor as trtllm
from tensorrt_llm import LLM, SamplingParams
from tensorrt_llm.llmapi import KvCacheConfig
from tensorrt_llm.runtime import ModelRunnerCpp

subprocess.run(["trtllm-build", "--checkpoint_dir", "in", "--auto_parallel", "2"])
ModelRunnerCpp.from_dir("engine").generate([[1]], max_new_tokens=8, top_k=1)
executor = trtllm.Executor("engine", trtllm.ModelType.DECODER_ONLY, trtllm.ExecutorConfig(1))
executor.enqueue_request(trtllm.Request([1], max_tokens=8))
print(executor.await_responses()[0].result.output_token_ids)
llm = LLM("model", kv_cache_config=KvCacheConfig(max_tokens=64), enable_trtllm_sampler=True)
print(llm.generate("Hello", SamplingParams(n=2)).outputs[0].text)
"""
GRIFFE = """
import json, sys, griffe
options = {"allow_inspection": False}
old, new = (griffe.load("tensorrt_llm", search_paths=[p], **options) for p in sys.argv[1:])
print(json.dumps({"findings": [str(it.kind) for it in griffe.find_breaking_changes(old, new)]}))
"""


def measure(command: list[str]) -> tuple[float, float, float, int]:
    """Wall seconds, CPU seconds, peak MB and the number of findings."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        findings = json.load(process.stdout)["findings"]
        usage = os.wait4(process.pid, 0)[2]
    wall = time.perf_counter() - start
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, len(findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", nargs=2, metavar="TREE")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "app.py")
        script.write_text(SCRIPT)
        commands = {
            "preflight": ["-m", "trtllm_gate", "preflight", *args.trees, str(script), "--json"],
            "griffe": ["-c", GRIFFE, *args.trees],
        }
        for name, command in commands.items():
            runs = [measure([sys.executable, *command]) for _ in range(args.runs)]
            wall, cpu, memory, findings = map(statistics.median, zip(*runs, strict=True))
            print(
                f"{name}: {wall:.2f} s wall, {cpu:.2f} s CPU, {memory:.0f} MB, {findings} findings"
            )


if __name__ == "__main__":
    main()
