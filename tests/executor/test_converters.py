"""Models that the release's own code converts give the right tokens, on both runtimes for engines.

All other tests write their checkpoints themselves.
"""

from dataclasses import replace

import pytest
from safetensors.numpy import load_file

from fixtures.setups.converted import MEDUSA, TEXT, WHISPER
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.checks.tokens import assert_close
from trtllm_gate.testkit.outcomes import fail, failure_of
from trtllm_gate.testkit.scenarios.medusa import MAX_TOKENS, assert_all_greedy, text_requests
from trtllm_gate.testkit.scenarios.speech import assert_transcribes, clips_of
from trtllm_gate.testkit.setups import on

needs_a_converter = pytest.mark.needs("trtllm-build", "engine-graph")


@on(*TEXT)
def test_a_text_model(client, oracle):
    requests = text_requests(oracle.model, 3)
    assert_all_greedy(oracle, requests, client.generate(requests))


@on(*MEDUSA)
def test_medusa(client, oracle):
    """Heads that were converted wrongly would still give the right tokens, but no good draft."""
    requests = text_requests(oracle.model, 1)
    (output,) = assert_all_greedy(oracle, requests, client.generate(requests))
    assert_happened(output.steps < 0.8 * MAX_TOKENS, "drafts are accepted")


@on(*WHISPER)
def test_whisper(client, oracle):
    assert_transcribes(client, oracle, clips_of(oracle, [200, 66]))


@pytest.mark.extended
@needs_a_converter
def test_medusa_heads_in_a_safetensors_file(engines, gate, tmp_path):
    model = engines.model("llama-medusa")
    with gate.off_the_clock():
        engines.converter.convert_llama(model, tmp_path, heads_as="safetensors")
    converted = load_file(tmp_path / "rank0.safetensors")
    for name, weights in model.medusa_heads.items():
        assert_close("weights", converted.get(name), weights, tolerance=0)


def without_a_head(engines, *, tied):
    model = engines.model("tiny-llama")
    weights = {name: value for name, value in model.weights.items() if name != "lm_head.weight"}
    return replace(model, config=model.config | {"tie_word_embeddings": tied}, weights=weights)


@pytest.mark.extended
@needs_a_converter
def test_a_tied_model_gets_its_embedding_as_its_head(engines, gate, tmp_path):
    model = without_a_head(engines, tied=True)
    with gate.off_the_clock():
        engines.converter.convert_llama(model, tmp_path)
    head = load_file(tmp_path / "rank0.safetensors").get("lm_head.weight")
    assert_close("weights", head, model.weights["model.embed_tokens.weight"], tolerance=0)


@needs_a_converter
def test_an_untied_model_with_no_head_is_refused(engines, gate, tmp_path):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/13664

    With its embedding in place of the head, it would build, run, and write nonsense.
    """
    model = without_a_head(engines, tied=False)
    with gate.off_the_clock():
        failure = failure_of(lambda: engines.converter.convert_llama(model, tmp_path))
    if failure is None:
        fail("not-refused", "a model with no lm_head and tie_word_embeddings=false is converted")
    if "lm_head" in str(failure):
        return
    # 0.14 and 0.15 stop at the missing tensor without naming it. Any other error is no refusal.
    if "'NoneType' object has no attribute 'to'" not in str(failure):
        raise failure
    with gate.off_the_clock():  # the cause is the head, if the same model converts with one
        engines.converter.convert_llama(engines.model("tiny-llama"), tmp_path / "whole")
