"""Imports a tree's own Python, unchanged, with no GPU and no native code. Once in a process."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from tools.upstream import machine
from tools.upstream.stubs import Stubs
from trtllm_gate.preflight.api.package import BINDINGS
from trtllm_gate.preflight.api.release import Api

NATIVE = (
    *("cuda", "cutlass", "flashinfer", "kv_cache_manager_v2", "mpi4py", "nvtx", "pynvml"),
    *("tensorrt", "triton_kernels", "tensorrt_llm.deep_gemm", BINDINGS),
    *("tensorrt_llm.runtime.kv_cache_manager_v2", "tensorrt_llm._torch.custom_ops"),
)
MODELS = "tensorrt_llm._torch.models"
UNRELATED = (
    *("accelerate", "aiohttp", "blake3", "cv2", "datasets", "diffusers", "einops", "h5py", "lark"),
    *("llguidance", "llist", "mistral_common", "modelopt", "onnx", "onnx_graphsurgeon", "openai"),
    *("pandas", "polygraphy", "pulp", "sentencepiece", "soundfile", "torchvision", "xgrammar"),
    *("zmq", MODELS),
)


def import_tree(tree: Path, api: Api) -> None:
    """Afterwards the stubs have only the bindings and model files that the tree's source has."""
    sys.dont_write_bytecode = True
    os.environ.update(TRT_LLM_NO_LIB_INIT="1", HF_HUB_OFFLINE="1")
    importlib.import_module("transformers.modeling_utils")  # or it takes stubs for real packages
    machine.pretend_gpu()
    stubs = Stubs(NATIVE + UNRELATED, machine.facts())
    sys.meta_path.insert(0, stubs)
    sys.path.insert(0, str(tree))
    with _as_installed("pynvml", "12.0.0"):
        importlib.import_module("tensorrt_llm.commands.build")
    stubs.exists = lambda name: _in_source(name, tree, api)


def _in_source(name: str, tree: Path, api: Api) -> bool:
    if name.startswith(f"{MODELS}.modeling_"):
        module = name.removeprefix(f"{MODELS}.").partition(".")[0]
        return tree.joinpath(*MODELS.split("."), f"{module}.py").exists()
    return not name.startswith(BINDINGS) or api.find(name) is not None


@contextmanager
def _as_installed(name: str, version: str) -> Iterator[None]:
    real: Callable[[str], str] = importlib.import_module("importlib.metadata").version
    with patch("importlib.metadata.version", lambda it: version if it == name else real(it)):
        yield
