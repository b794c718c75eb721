"""Cases in which the simulator once accepted what upstream's own code does not."""

from datetime import timedelta

import pytest
import torch

from trtllm_gate.simulator.api import options
from trtllm_gate.simulator.api.executor import Executor
from trtllm_gate.simulator.api.llm import TorchLLM
from trtllm_gate.simulator.api.sampling_params import SamplingParams
from trtllm_gate.simulator.build.command import build
from trtllm_gate.simulator.dialects import V1_3
from trtllm_gate.standins.bindings.enums import ModelType
from trtllm_gate.standins.bindings.executor_options import (
    ExecutorConfig,
    KvCacheConfig,
)
from trtllm_gate.standins.bindings.request_options import Request
from trtllm_gate.testkit.engines.limits import read_limits
from trtllm_gate.testkit.models.checkpoints.whisper import decoder_checkpoint, encoder_checkpoint
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.models.whisper import tiny_whisper
from trtllm_gate.util.errors import InputError

PROMPT = [5, 6, 7]


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_llama().save_pretrained(folder)
    cache = options.LlmKvCacheConfig(max_tokens=512)
    with TorchLLM(model=folder, kv_cache_config=cache, enable_iter_perf_stats=True) as llm:
        yield llm


def outputs_of(llm, **params):
    return llm.generate([PROMPT], SamplingParams(max_tokens=8, end_id=0, **params))[0].outputs


def test_a_decoder_built_for_shorter_clips_than_its_encoder_serves_none(tmp_path):
    model = tiny_whisper()
    limits = {"max_input_len": 3000, "max_seq_len": 3000}, {"max_encoder_input_len": 1500}
    checkpoints = encoder_checkpoint(model), decoder_checkpoint(model)
    for part, checkpoint, flags in zip(("encoder", "decoder"), checkpoints, limits, strict=True):
        checkpoint.save(tmp_path / "checkpoint")
        build(tmp_path / "checkpoint", tmp_path / part, V1_3.flags | flags)
    cache = KvCacheConfig(max_tokens=512, cross_kv_cache_fraction=0.5)
    executor = Executor(
        encoder_model_path=tmp_path / "encoder",
        decoder_model_path=tmp_path / "decoder",
        model_type=ModelType.ENCODER_DECODER,
        executor_config=ExecutorConfig(kv_cache_config=cache),
    )
    clip = torch.from_numpy(mel(10, model.n_mels, seed=0))
    executor.enqueue_request(Request(PROMPT, max_tokens=1, encoder_input_features=clip))
    (response,) = executor.await_responses(timeout=timedelta(seconds=60))
    executor.shutdown()
    assert "'cross_kv_cache_block_offsets' has invalid shape (1, 1, 2, 94)" in response.error_msg
    with pytest.raises(InputError, match=r"max_encoder_input_len \(1500\) is below"):
        read_limits(tmp_path / "decoder", tmp_path / "encoder")


def test_a_temperature_alone_samples_and_one_of_zero_is_greedy(llm):
    first, second = outputs_of(llm, n=2, temperature=99.0)
    assert first.token_ids != second.token_ids
    with pytest.raises(ValueError, match="Greedy decoding"):
        SamplingParams(n=2, top_k=4, temperature=0)


def test_ignore_eos_drops_the_stop_ids(llm):
    stops = outputs_of(llm)[0].token_ids[2:3]
    assert len(outputs_of(llm, stop_token_ids=stops)[0].token_ids) == 2
    assert len(outputs_of(llm, stop_token_ids=stops, ignore_eos=True)[0].token_ids) == 8


@pytest.mark.parametrize("best", [0, 1])
def test_log_probs_are_of_the_drawn_token_and_the_best_ones(llm, best):
    (output,) = outputs_of(llm, logprobs=best, temperature=99.0)
    assert all(t in entry for t, entry in zip(output.token_ids, output.logprobs, strict=True))
    assert max(map(len, output.logprobs)) == best + 1


def test_pytorch_writes_no_record_when_idle(llm):
    llm.get_stats()
    outputs_of(llm)
    records = llm.get_stats()
    assert (len(records), records[-1]["kvCacheStats"]["usedNumBlocks"]) == (8, 0)
