"""A client that sets only what it must, and so gets whatever this release defaults to."""

import tensorrt_llm.bindings.executor as trtllm

from fixtures.executor import generate_one
from fixtures.setups import on, setup_for
from fixtures.whisper import MAX_TOKENS, speech_request, whisper_cache
from trtllm_gate.testkit.models.inputs import mel


@setup_for("executor", "whisper")
def defaults():
    return trtllm.ExecutorConfig(kv_cache_config=whisper_cache())


@on(defaults)
def test_clips_in_turn_with_one_prompt(executor, oracle):
    """Block reuse is on by default since 1.0, and the prompt's cache depends on the audio."""
    for seed in range(4):
        clip = mel(400, oracle.model.n_mels, seed)
        reply = generate_one(executor, speech_request(oracle, clip))
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)
