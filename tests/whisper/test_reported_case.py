"""https://github.com/NVIDIA/TensorRT-LLM/issues/2338, in upstream's own calls from start to end.

engines/whisper-report.toml has the flags that the two engines are built with.
"""

from datetime import timedelta

import pytest
import tensorrt_llm.bindings.executor as trtllm
import torch

from fixtures.setups.reported import whisper_report
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.usefixtures("logged_calls")


@on(whisper_report)
def test_a_full_clip_with_no_encoder_output_length(engine, oracle, assert_no_error):
    """The encoder halves 3000 frames, and the runtime assumes that 3000 positions come out."""
    prompt, clip = [50257, 50258, 50358, 50362], mel(3000, engine.model.n_mels, seed=0)
    cache = trtllm.KvCacheConfig(
        enable_block_reuse=False, max_tokens=32768, cross_kv_cache_fraction=0.5
    )
    executor = trtllm.Executor(
        encoder_model_path=engine.encoder,
        decoder_model_path=engine.decoder,
        model_type=trtllm.ModelType.ENCODER_DECODER,
        executor_config=trtllm.ExecutorConfig(1, gpu_weights_percent=0.5, kv_cache_config=cache),
    )
    try:
        request = trtllm.Request(
            prompt, max_tokens=100, encoder_input_features=torch.from_numpy(clip)
        )
        with assert_no_error("broadcast", "slice"):
            executor.enqueue_request(request)
            responses = executor.await_responses(timeout=timedelta(seconds=120))
    finally:
        executor.shutdown()

    assert len(responses) == 1, f"one request got {len(responses)} responses"
    if responses[0].has_error():
        # A refusal would be right too. A step that fails takes the whole batch with it.
        assert "error when fetching new request" in responses[0].error_msg, responses[0].error_msg
    else:
        tokens = responses[0].result.output_token_ids[0][len(prompt) :]
        oracle.assert_transcribed(clip, Reply([Output(0, tokens)]), max_tokens=100, prompt=prompt)
