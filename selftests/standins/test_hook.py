"""A hand-made release, imported and run in a child process as a real one would be."""

import json
import os
import subprocess
from textwrap import dedent

import pytest

from trtllm_gate.plugin.source_target import source_variables
from trtllm_gate.standins import switch

FILES = {
    "version.py": '__version__ = "1.0.0"',
    "__init__.py": """
        import ctypes
        ctypes.cdll.LoadLibrary("libpython0.0.so")
        from .version import __version__
    """,
    "bindings/__init__.pyi": "from bindings import executor as executor",
    "bindings/executor.pyi": """
        class SamplingConfig:
            min_p: float | None
            novelty: int
    """,
    "commands/__init__.py": "",
    "commands/build.py": """
        import json, os, sys, threading
        import torch, torchvision
        import torch.nn.functional as F
        from mpi4py.futures import MPIPoolExecutor
        from ..bindings import executor

        @torch.library.custom_op("trtllm::double", mutates_args=())
        def double(x):
            return x * 2

        def in_the_worker(lock):
            return os.getpid(), os.readlink(f"/dev/fd/{lock}")

        def first_byte(*handle):
            return int(torch.UntypedStorage._new_shared_filename_cpu(*handle)[0])

        def fail():
            raise KeyError("from the worker")

        def copies():
            host = torch.zeros(1, pin_memory=True)
            device = host.to("cuda", non_blocking=True)
            device += 1
            back = device.to("cpu")
            device.cuda().add_(1)
            return [float(each) for each in (host, back, device)]

        def swallowed():
            try:
                torch.ops.trtllm.unknown(1)
            except Exception:
                pass

        def main():
            made = []
            thread = threading.Thread(target=lambda: made.append(torch.ones(2, device="cuda:0")))
            thread.start()
            thread.join()
            swallowed()
            shared = torch.full([4], 7, dtype=torch.uint8).untyped_storage()
            handle = shared._share_filename_cpu_()
            with open(__file__) as lock:
                pool = MPIPoolExecutor(max_workers=1)
                pid, inherited = pool.submit(in_the_worker, lock.fileno()).result()
            byte = pool.submit(first_byte, *handle).result()
            error = pool.submit(fail).exception()
            pool.shutdown()
            half = torch.ones(16, 4, dtype=torch.half)
            print(json.dumps({
                "argv": sys.argv,
                "file": sys.modules["tensorrt_llm"].__file__,
                "gpu": [torch.cuda.is_available(), made[0].is_cuda],
                "others' cuda": sys.modules["torch"].cuda is not torch.cuda,
                "stubs leaked": "torchvision" in sys.modules or "mpi4py" in sys.modules,
                "copies": copies(),
                "operator": torch.ops.trtllm.double(made[0]).tolist(),
                "linear": str(F.linear(half, half).dtype),
                "fields": dir(executor.SamplingConfig),
                "executor": hasattr(executor, "Executor"),
                "worker": [pid != os.getpid(), inherited, repr(error)],
                "shared": byte,
            }))
    """,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    tree, cache = tmp_path_factory.mktemp("tree"), tmp_path_factory.mktemp("cache")
    for name, text in FILES.items():
        path = tree / "tensorrt_llm" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
    before = sorted(tree.rglob("*"))
    variables = os.environ | source_variables(f"source:{tree}", cache)
    variables["PYTHONDONTWRITEBYTECODE"] = ""
    done = subprocess.run(
        ["trtllm-build", "--flag"], env=variables, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {
        "tree": tree,
        "tree unchanged": sorted(tree.rglob("*")) == before,
        "bytecode": list((cache / "bytecode").iterdir()),
        "log": done.stderr,
    }


def test_the_command_is_the_trees_own(run):
    assert run["argv"] == ["trtllm-build", "--flag"]
    assert run["file"] == str(run["tree"] / "tensorrt_llm" / "__init__.py")


def test_bytecode_goes_to_the_cache_and_not_to_the_tree(run):
    assert run["tree unchanged"]
    assert len(run["bytecode"]) == sum(name.endswith(".py") for name in FILES)


def test_only_the_release_sees_the_gpu_and_the_stubs(run):
    assert run["gpu"] == [True, True]
    assert run["others' cuda"]
    assert not run["stubs leaked"]


def test_a_move_between_host_and_device_is_a_copy(run):
    assert run["copies"] == [0, 1, 2]


def test_operators_work_or_are_logged_as_missing(run):
    assert run["operator"] == [2, 2]
    assert run["linear"] == "torch.float16"
    assert "no stand-in for torch.ops.trtllm.unknown" in run["log"]


def test_the_bindings_are_those_of_the_trees_release(run):
    assert [name for name in run["fields"] if not name.startswith("__")] == ["min_p", "novelty"]
    assert not run["executor"]


def test_the_worker_is_a_process_that_keeps_none_of_its_parents_files(run):
    assert run["worker"] == [True, os.devnull, "KeyError('from the worker')"]


def test_the_worker_opens_shared_memory_that_was_made_before_it(run):
    assert run["shared"] == 7


def test_a_real_gpu_is_hidden_from_a_source_target(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    assert switch.environment(tmp_path, tmp_path, tmp_path)["CUDA_VISIBLE_DEVICES"] == ""
