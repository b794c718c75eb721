from types import SimpleNamespace

import pytest

from trtllm_gate.simulator.api import bindings, executor
from trtllm_gate.simulator.build.command import build
from trtllm_gate.simulator.dialects import V1_0
from trtllm_gate.standins.bindings import enums
from trtllm_gate.testkit.models.checkpoints.llama import llama_checkpoint
from trtllm_gate.testkit.models.llama import tiny_llama

LIMITS = {"max_batch_size": 32, "max_input_len": 512, "max_seq_len": 512, "max_num_tokens": 4096}


@pytest.fixture(scope="package")
def trtllm():
    """The simulator's `bindings.executor`."""
    return SimpleNamespace(**bindings.CLASSES, **vars(enums), Executor=executor.Executor)


@pytest.fixture(scope="package")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    llama_checkpoint(tiny_llama()).save(folder / "checkpoint")
    build(folder / "checkpoint", folder / "engine", V1_0.flags | LIMITS)
    return folder / "engine"
