"""Seeded inputs for the speed benchmark: logs, repositories, saved runs and a service."""

import json
import random
from pathlib import Path

from trtllm_gate.records.run import Attempt, Outcome, Result, Run, Runtime, save_run

ERROR = "[TensorRT-LLM][ERROR] Broadcast has incompatible dimensions: 2 != 128 && 2 != 1"
HEALTHY_LINES = (
    "[TRT-LLM] [RANK 0] [I] iter = {0}, elapsed_time = 0.0{1}s, num_scheduled_requests: {1}",
    'INFO:     10.0.0.{1}:{0} - "POST /v1/chat/completions HTTP/1.1" 200 OK',
    "[TensorRT-LLM][INFO] Allocated {0} blocks for the paged KV cache, {1} free by default",
    "[TRT-LLM] [I] request chatcmpl-{0:x} finished with {1} tokens, from the file cache",
    "Loading weights:  {1}%|#####     | {1}/100 [00:00<00:00, {0}.51it/s]",
)
WARNING = "[TRT-LLM] [W] Request {0} failed to reuse {1} blocks, falling back to prefill"
REFUSAL = "[TRT-LLM] [E] Prompt length ({0}) exceeds maximum input length ({1})."


def write_log(path: Path, megabytes: int, noisy: bool) -> None:
    """A server's log that ends in a crash. If `noisy`, 1 line in 20 warns and 1 in 100 errs."""
    draw = random.Random(0)
    extra = [WARNING] * 5 + [REFUSAL] if noisy else []
    forms = [*HEALTHY_LINES * 19, *extra]
    lines = (
        f"2026-03-31T10:{n // 60 % 60:02}:{n % 60:02}.{n:06}Z "
        + draw.choice(forms).format(draw.randrange(1 << 20), draw.randrange(100))
        for n in range(110_000)
    )
    part = "\n".join(lines)[:10_000_000].rpartition("\n")[0] + "\n"
    with path.open("w") as log:
        log.writelines([part] * (megabytes // 10) + [ERROR + "\n"])


FUNCTION = '''
def handle_{0}(request, retries={1}):
    """Look up one record."""
    found = [row for row in request.rows if row.size > {1}]
    return {{"name": os.path.basename(request.path), "rows": found[:retries]}}
'''
POD = "kind: Pod\nspec:\n  containers:\n  - image: app:{0}\n    args: [--port, '{1}']\n"
UNRELATED = {
    "module{0}.py": "import os\nfrom shared import helpers\n" + FUNCTION * 8,
    "view{0}.py": "import os\n" + FUNCTION * 3,
    "pod{0}.yaml": POD * 4,
    "job{0}.sh": "set -e\nfor n in 1 {1}; do python -m job --shard $n --run {0}; done\n" * 6,
    "page{0}.md": "# Page {0}\n\nRun it:\n\n```sh\nmake target{1}\n```\n" * 12,
    "data{0}.json": '{{"id": {0}, "values": [' + "{1}, " * 200 + "0]}}",
}
RELATED = {
    "serve{0}.sh": "trtllm-serve model --port {0} --max_batch_size {1}\n",
    "build{0}.sh": "trtllm-build --checkpoint_dir in --auto_parallel {1}\n",
    "client{0}.py": (
        "from tensorrt_llm import LLM, SamplingParams\n"
        "llm = LLM('model', max_batch_size={1}, enable_trtllm_sampler=True)\n"
        "print(llm.generate('Hello', SamplingParams(n=2)).outputs[0].text)\n"
    ),
}


def write_repository(folder: Path, files: int) -> None:
    """One file in 50 uses TensorRT-LLM."""
    draw = random.Random(0)
    for number in range(files):
        name, text = draw.choice(list((UNRELATED if number % 50 else RELATED).items()))
        path = folder / f"team{number // 400}" / f"part{number // 20}" / name.format(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.format(number, draw.randrange(1, 100)))


def write_run(folder: Path, tests: int, failing: float) -> None:
    """A saved run, in which that share of the tests fail."""
    folder.mkdir()
    areas, results = ("whisper", "medusa", "sampling", "kv_cache", "executor"), {}
    for number in range(tests):
        draw, area = random.Random(number), areas[number // 4 % len(areas)]
        output = {"tokens": [draw.randrange(1000) for _ in range(20)], "margins": [0.0] * 20}
        attempt = Attempt(Outcome.PASSED, outputs={"greedy-0": output})
        if draw.random() < failing:
            (folder / f"{number}.log").write_text(f"{HEALTHY_LINES[2]}\n" * 100 + ERROR)
            attempt = Attempt(Outcome.FAILED, "broadcast", ERROR, log=f"{number}.log")
        name = f"test_{number // 200}.py::test_{number // 4}[setup-batch{2 ** (number % 4)}]"
        results[f"tests/{area}/{name}"] = Result(area, [attempt])
    runtime = Runtime("1.0.0", True, "build", "cpu", frozenset())
    save_run(Run("sim", "suite", True, runtime, results), folder)


def write_service(folder: Path, model: str, requests: int) -> None:
    """A policy with one chat service, and its traffic."""
    draw = random.Random(0)
    kinds = ({"temperature": 0}, {"temperature": 0.7, "top_p": 0.9}, {"stream": True})
    with (folder / "traffic.jsonl").open("w") as traffic:
        for number in range(requests):
            messages = [{"role": "user", "content": f"What follows {number}?"}]
            body = {"model": "chat", "messages": messages, "max_tokens": 16, **draw.choice(kinds)}
            print(json.dumps(body), file=traffic)
    command = json.dumps(f"trtllm-serve {model} --max_batch_size 16")
    policy = f'[service.chat]\nserve = {command}\nrequests = "traffic.jsonl"\n'
    (folder / "trtllm-gate.toml").write_text(policy)
