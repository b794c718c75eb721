"""The tiny models tell a wrong runtime from a right one, and are the same everywhere."""

import numpy as np
import pytest

from trtllm_gate.testkit.checks.tokens import FLOAT16_TOLERANCE, INT8_TOLERANCE, margins
from trtllm_gate.testkit.models import inputs
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.models.weights import digest_of
from trtllm_gate.testkit.models.whisper import tiny_whisper
from trtllm_gate.testkit.oracles.references import LlamaReference, WhisperReference

DIGESTS = {
    "whisper": "0285029938f848af",
    "whisper-128": "f5c3051c68dca8bd",
    "llama": "f678b1414764d600",
    "llama-medusa": "16d337c5805337e9",
    "qwen2-medusa": "0a66d57679b83201",
    "inputs": "bdde2f1521609e7f",
}


@pytest.fixture(scope="module")
def llama():
    model = tiny_llama()
    return model, LlamaReference(model)


@pytest.fixture(scope="module")
def whisper():
    return WhisperReference(tiny_whisper())


def greedy(logits_of, count):
    output = []
    for _ in range(count):
        output.append(int(logits_of([*output, 0])[-1].argmax()))
    return output


def scorer(whisper, frames, seed):
    (audio,) = whisper.encodings(inputs.mel(frames, 80, seed))
    return lambda output: whisper.logits(audio, whisper.prompt, output)


def assert_different_and_varied(outputs):
    assert len({tuple(output) for output in outputs}) == len(outputs)
    assert min(len(set(output)) for output in outputs) > len(outputs[0]) / 2


def test_the_weights_and_inputs_never_change():
    """Saved runs are compared with new ones, in other environments."""
    llama = tiny_llama()
    arrays = {"mel": inputs.mel(100, 80, 0), "table": inputs.prompt_table(llama, 4, 0)}
    assert {
        "whisper": tiny_whisper().digest,
        "whisper-128": tiny_whisper(128).digest,
        "llama": llama.digest,
        "llama-medusa": tiny_llama(medusa=True).digest,
        "qwen2-medusa": tiny_llama("qwen2", medusa=True, kv_heads=2).digest,
        "inputs": digest_of({"prompt": inputs.prompt(llama, 9, 0)}, arrays),
    } == DIGESTS


def test_16_prompts_give_16_outputs(llama):
    model, oracle = llama
    prompts = [inputs.prompt(model, 20, seed) for seed in range(16)]
    assert_different_and_varied([greedy(lambda o, p=p: oracle.logits(p, o), 12) for p in prompts])


@pytest.mark.parametrize("frames", [10, 3000])
def test_16_clips_give_16_transcripts(whisper, frames):
    assert_different_and_varied([greedy(scorer(whisper, frames, seed), 10) for seed in range(16)])


@pytest.mark.parametrize("frames", [10, 3000])
def test_the_transcript_of_another_clip_fails_even_the_int8_bound(whisper, frames):
    tokens = greedy(scorer(whisper, frames, seed=0), 20)
    logits = scorer(whisper, frames, seed=1)(tokens)
    assert margins(tokens, logits).max() > INT8_TOLERANCE


@pytest.mark.parametrize("row", [0, 5, 11])
def test_one_wrong_prompt_table_row_fails_the_bound(llama, row):
    model, oracle = llama
    prompt = [7, *range(model.vocab_size, model.vocab_size + 12), 8, 9]
    table = inputs.prompt_table(model, 12, seed=0)
    wrong = table.copy()
    wrong[row] = inputs.prompt_table(model, 1, seed=1)
    tokens = greedy(lambda output: oracle.logits(prompt, output, wrong), 32)
    assert margins(tokens, oracle.logits(prompt, tokens, wrong)).max() < 1e-3
    assert margins(tokens, oracle.logits(prompt, tokens, table)).max() > FLOAT16_TOLERANCE


def test_medusa_has_the_plain_model_as_its_base():
    plain, medusa = tiny_llama(), tiny_llama(medusa=True)
    assert all(np.array_equal(plain.weights[name], medusa.weights[name]) for name in plain.weights)
