"""The simulator refuses what upstream refuses, and its tokens come from its cache."""

import importlib
import json
import os
import subprocess
from datetime import timedelta

import pytest
import torch

from trtllm_gate.simulator import switch
from trtllm_gate.simulator.api import bindings
from trtllm_gate.simulator.api.executor import Executor
from trtllm_gate.simulator.dialects import DIALECTS
from trtllm_gate.simulator.faults import FAULTS
from trtllm_gate.standins.bindings.enums import ModelType
from trtllm_gate.standins.bindings.executor_options import (
    DecodingConfig,
    ExecutorConfig,
    KvCacheConfig,
)
from trtllm_gate.standins.bindings.request_options import Request
from trtllm_gate.testkit.checks.tokens import FLOAT16_TOLERANCE, margins
from trtllm_gate.testkit.models.checkpoints.llama import llama_checkpoint
from trtllm_gate.testkit.models.checkpoints.whisper import encoder_checkpoint
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.models.whisper import tiny_whisper
from trtllm_gate.testkit.oracles.references import LlamaReference
from trtllm_gate.util.errors import InputError


def build(folder, checkpoint, *flags, target="sim"):
    checkpoint.save(folder)
    command = [
        "trtllm-build",
        "--checkpoint_dir",
        folder,
        "--output_dir",
        folder / "engine",
        *flags,
    ]
    env = os.environ | switch.environment(target)
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(model, *flags, **config):
        assert build(tmp_path, llama_checkpoint(model), *flags).returncode == 0
        config = ExecutorConfig(kv_cache_config=KvCacheConfig(max_tokens=512), **config)
        where = {"model_path": tmp_path / "engine", "model_type": ModelType.DECODER_ONLY}
        started.append(Executor(**where, executor_config=config))
        return started[-1]

    yield start
    for executor in started:
        executor.shutdown()


def chunks_of(executor, tokens, count):
    executor.enqueue_request(Request(tokens, max_tokens=count, streaming=True))
    chunks = []
    while sum(map(len, chunks)) < count:
        responses = executor.await_responses(timeout=timedelta(seconds=60))
        assert responses
        chunks += [response.result.output_token_ids[0] for response in responses]
    return chunks


@pytest.mark.parametrize("block", [0, 1, 2])
def test_one_wrong_cached_block_fails_the_bound(start, block):
    model = tiny_llama()
    executor, oracle, tokens = start(model), LlamaReference(model), prompt(model, 100, seed=0)

    def worst_margin():
        output = [token for (token,) in chunks_of(executor, tokens, 16)]
        return margins(output, oracle.logits(tokens, output)).max()

    assert worst_margin() < FLOAT16_TOLERANCE
    with torch.inference_mode():
        executor._server.batcher.memory.cache.pool.copy_slots([(block + 1) % 3], [block])
    assert worst_margin() > FLOAT16_TOLERANCE


@pytest.mark.parametrize("family", ["llama", "qwen2"])
def test_medusa_drafts_are_accepted_to_several_depths_and_rejected(start, family):
    model = tiny_llama(family, medusa=True)
    choices = [[a] for a in range(7)] + [[a, b] for a in range(7) for b in range(7)] + [[0, 0, 0]]
    decoding = DecodingConfig()
    decoding.medusa_choices = choices
    executor = start(model, "--speculative_decoding_mode", "medusa", decoding_config=decoding)
    steps = chunks_of(executor, prompt(model, 20, seed=0), 60)[1:-1]
    assert {1, 2, 3} <= {len(step) for step in steps}


def encoder_of_one_era(era):
    checkpoint = encoder_checkpoint(tiny_whisper())
    for name in list(checkpoint.tensors):
        if era != ("1.x" if name.startswith("transformer.") else "0.x"):
            del checkpoint.tensors[name]
    return checkpoint


@pytest.mark.parametrize(
    ("target", "own", "other"), [("sim:0.16", "0.x", "1.x"), ("sim", "1.x", "0.x")]
)
def test_a_dialect_loads_only_its_own_eras_names(tmp_path, target, own, other):
    assert build(tmp_path, encoder_of_one_era(own), target=target).returncode == 0
    refused = build(tmp_path, encoder_of_one_era(other), target=target)
    assert "Required but not provided tensors" in refused.stderr


def test_flags_and_limits_that_upstream_refuses(tmp_path):
    checkpoint = llama_checkpoint(tiny_llama())
    assert "unrecognized arguments" in build(tmp_path, checkpoint, "--enable_xqa", "disable").stderr
    checkpoint.config["num_attention_heads"] = 16
    assert "Head size 16 is not supported by MMHA" in build(tmp_path, checkpoint).stderr


def test_an_encoders_input_limit_is_cut_to_its_positions_unless_both_limits_are_given(tmp_path):
    build(tmp_path, encoder_checkpoint(tiny_whisper()), "--max_input_len", "3000")
    built = json.loads((tmp_path / "engine" / "config.json").read_text())
    assert built["build_config"]["max_input_len"] == 1500


def test_a_binding_refuses_what_the_dialect_does_not_simulate():
    class Subclass(KvCacheConfig):
        pass

    bindings.cut_down(Subclass, DIALECTS["0.16"].bindings["KvCacheConfig"])
    assert Subclass(max_tokens=8).max_tokens == 8
    for keywords in ({"enable_partial_reuse": False}, {"max_attention_window": [8]}):
        with pytest.raises(TypeError, match="incompatible function arguments"):
            Subclass(**keywords)


def test_targets_have_one_spelling():
    target = "sim+stock+n-unscheduled+kv-stale-leaf+stock"
    assert switch.canonical(target) == "sim:1.3rc3+kv-stale-leaf+n-unscheduled+stock"


@pytest.mark.parametrize(
    ("target", "message"),
    [("sim:9", "unknown dialect"), ("sim+kv-stale-lef", "mean 'kv-stale-leaf'"), ("simm", "not a")],
)
def test_a_bad_target_is_refused(target, message):
    with pytest.raises(InputError, match=message):
        switch.canonical(target)


def test_every_listed_fault_exists():
    for name, fault in FAULTS.items():
        module = importlib.import_module(f"trtllm_gate.simulator.faults.{fault.module}")
        assert callable(getattr(module, name.replace("-", "_")))
    assert {name for dialect in DIALECTS.values() for name in dialect.stock} <= FAULTS.keys()
