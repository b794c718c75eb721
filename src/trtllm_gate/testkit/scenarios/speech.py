"""Requests for Whisper, and a recorded sentence for a trained one (`--whisper-model`)."""

import re
import wave
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.audio import SAMPLE_RATE, log_mel
from trtllm_gate.testkit.models.inputs import mel, with_silent_ends
from trtllm_gate.testkit.models.weights import Array
from trtllm_gate.testkit.models.whisper import Whisper
from trtllm_gate.testkit.oracles.speech import SpeechOracle
from trtllm_gate.testkit.outcomes import unsupported

# 16 kHz, mono. Synthesised with Piper's voice en_US-ljspeech-medium, which was trained on the
# public-domain LJ Speech data set.
SPEECH = Path(__file__).parent / "speech.wav"
WORDS = "the weather is nice today and we are going to the park"
MAX_TOKENS = 20
MIXED = (3000, 10, 1500, 200, 2998, 66, 1000, 50)  # lengths of clips, in frames


def speech_clip(pytestconfig: pytest.Config, model: Whisper) -> Array:
    """The recording as a [frames, mels] clip."""
    if not pytestconfig.getoption("whisper_model"):
        unsupported("the random model knows no words; give --whisper-model openai/whisper-tiny")
    with wave.open(str(SPEECH)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)
    return with_silent_ends(log_mel(samples, model.n_mels))


def words_of(text: str) -> str:
    return " ".join(re.findall(r"[a-z]+", text.lower()))


def speech_request(
    oracle: SpeechOracle,
    clip: Array,
    max_tokens: int = MAX_TOKENS,
    *,
    beams: int = 1,
    **fields: Any,
) -> Request:
    """A request to transcribe a clip of [frames, mels], on engines. Beams get their scores."""
    usual: dict[str, Any] = {
        "n": beams,
        "beams": beams,
        "end_id": oracle.end_id,
        "log_probs": beams > 1,
    }
    return Request(oracle.prompt, max_tokens, features=clip, **usual | fields)


def assert_transcribes(
    client: Client,
    oracle: SpeechOracle,
    clips: Sequence[Array],
    max_tokens: int = MAX_TOKENS,
    *,
    beams: int = 1,
) -> list[Reply]:
    """Send these clips in one batch. Each must get its own right tokens. Gives the replies."""
    requests = [speech_request(oracle, clip, max_tokens, beams=beams) for clip in clips]
    replies = client.generate(requests)
    for clip, reply in zip(clips, replies, strict=True):
        oracle.assert_transcribed(clip, reply, max_tokens, beams=beams)
    return replies


def speech_probe(oracle: SpeechOracle) -> Request:
    """The smallest request, for `assert_gives_blocks_back`."""
    return speech_request(oracle, mel(10, oracle.model.n_mels, seed=0), max_tokens=1, end_id=None)


def clips_of(oracle: SpeechOracle, lengths: Iterable[int]) -> list[Array]:
    """A random clip for each of these numbers of frames."""
    return [mel(frames, oracle.model.n_mels, seed) for seed, frames in enumerate(lengths)]


def audio_request(samples: Array, max_tokens: int, rate: int = SAMPLE_RATE) -> Request:
    """A greedy request to transcribe a waveform, on the `LLM` class."""
    prompt = {"prompt": "", "multi_modal_data": {"audio": [(samples, rate)]}}
    return Request(prompt, max_tokens, sampling={"temperature": 0.0})
