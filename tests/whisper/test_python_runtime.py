"""Whisper through the Python runtime: a `Session` encodes, and a `GenerationSession` decodes.

This is how upstream's example runs with --use_py_session, and how WhisperLive serves it.
"""

import pytest
import torch
from tensorrt_llm import runtime
from torch.nn.utils.rnn import pad_sequence

from fixtures.python_runtime import DEVICE, encode, int32, replies_of
from fixtures.setups import Setup, on
from fixtures.speech import SPEECH, WORDS, speech_clip, words_of
from trtllm_gate.testkit.models.inputs import mel

MAX_TOKENS = 20
MIXED = (3000, 10, 1500, 200, 2998, 66, 1000, 50)

packed = Setup("whisper_sessions", "packed", "whisper", needs=("trtllm-build", "engine-graph"))
padded = Setup("whisper_sessions", "padded", "whisper-padded", needs=packed.needs)


def transcribe(sessions, oracle, clips, max_tokens=MAX_TOKENS):
    batch, prompt = len(clips), oracle.prompt
    frames = int32([len(clip) for clip in clips])
    longest = int(frames.max()) // 2  # the encoder halves the frames
    features = [torch.from_numpy(clip) for clip in clips]
    if sessions.decoder.remove_input_padding:
        features = torch.cat(features)
        position_ids = int32([position for clip in clips for position in range(len(clip) // 2)])
        input_ids = int32(prompt * batch)
    else:
        features = pad_sequence(features, batch_first=True).transpose(1, 2)
        position_ids = int32([list(range(longest))] * batch)
        input_ids = int32([prompt] * batch)
    encoder_output = encode(sessions.encoder, features, frames, position_ids)

    sessions.decoder.setup(batch, len(prompt), max_tokens, encoder_max_input_length=longest)
    everything = torch.ones(batch, len(prompt) + max_tokens, longest, dtype=torch.int32)
    outputs = sessions.decoder.decode(
        input_ids.to(DEVICE),
        int32([len(prompt)] * batch).to(DEVICE),
        runtime.SamplingConfig(end_id=oracle.end_id, pad_id=oracle.end_id),
        encoder_output=encoder_output,
        encoder_input_lengths=(frames // 2).to(DEVICE),
        cross_attention_mask=everything.to(DEVICE),
        output_sequence_lengths=True,
        return_dict=True,
    )
    return replies_of(outputs, [prompt] * batch)


def assert_transcribes(sessions, oracle, lengths):
    clips = [mel(frames, oracle.model.n_mels, seed) for seed, frames in enumerate(lengths)]
    for clip, reply in zip(clips, transcribe(sessions, oracle, clips), strict=True):
        oracle.assert_transcribed(clip, reply, MAX_TOKENS)


@pytest.mark.parametrize(
    ("frames", "batch"),
    [(10, 1), (200, 8), (1500, 2), (3000, 1)],
    ids=["10-batch1", "200-batch8", "1500-batch2", "3000-batch1"],
)
@on(packed, padded)
def test_equal_lengths(whisper_sessions, oracle, frames, batch):
    assert_transcribes(whisper_sessions, oracle, [frames] * batch)


@pytest.mark.parametrize("batch", [2, 8], ids="batch{}".format)
@on(packed, padded)
def test_mixed_lengths(whisper_sessions, oracle, batch):
    assert_transcribes(whisper_sessions, oracle, MIXED[:batch])


@pytest.mark.smoke
@on(packed)
def test_lengths_around_a_cache_block(whisper_sessions, oracle):
    """Two frames make one position, and a block holds 32 or 64 positions."""
    assert_transcribes(whisper_sessions, oracle, [62, 64, 66, 126, 128, 130])


@on(packed, padded)
def test_speech_becomes_its_words(whisper_sessions, oracle, pytestconfig):
    clip = speech_clip(pytestconfig, oracle.model)

    (reply,) = transcribe(whisper_sessions, oracle, [clip], max_tokens=40)

    text = oracle.assert_transcribed(clip, reply, max_tokens=40, name=SPEECH.name)
    assert words_of(text) == WORDS
