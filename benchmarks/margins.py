"""How far a runtime's logits are from the oracle's. It needs a release of 1.0 or later.

    pytest benchmarks/margins.py --runtime sim --run-dir=D && grep -r RESULT D/logs

A token's margin is at most twice the error of the best logits. On a GPU, `half` makes the
simulator accumulate in float16, in matrix products and in attention, as a fused kernel may.
"""

import numpy as np
import pytest
import torch

from fixtures.setups.executor import llama_logits
from fixtures.setups.whisper import without_reuse
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.tokens import margins
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import mel, prompt
from trtllm_gate.testkit.scenarios.speech import speech_request
from trtllm_gate.testkit.setups import on, setup_for

BEST = 10


@setup_for("executor", "whisper")
def float16():
    return without_reuse(gather_generation_logits=True)


@setup_for("executor", "whisper-int8-128")
def int8():
    return without_reuse(gather_generation_logits=True)


@pytest.fixture(params=["float", "half"], autouse=True)
def accumulation(request):
    def choose(half):
        torch.backends.cuda.matmul.allow_fp16_accumulation = half
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(half)
        for kernel in ("flash", "mem_efficient", "cudnn"):
            getattr(torch.backends.cuda, f"enable_{kernel}_sdp")(not half)

    choose(request.param == "half")
    yield
    choose(False)


def report(oracle, scored):
    errors, gaps = [], []
    for output, logits in scored:
        best = np.argsort(-logits, axis=1)[:, :BEST]
        errors += np.take_along_axis(np.abs(output.logits - logits), best, 1).max(1).tolist()
        gaps += margins(output.tokens, logits).tolist()
    print(
        f"RESULT {len(errors)} tokens; logit error: median {np.median(errors):.4f}, "
        f"largest {max(errors):.4f}; largest margin {max(gaps):.4f}; bound {oracle.tolerance}"
    )
    assert max(gaps) <= oracle.tolerance


@on(float16, int8)
def test_whisper(client, oracle):
    clips = [mel(f, oracle.model.n_mels, seed) for f in (10, 200, 1500, 3000) for seed in range(12)]
    options = {"logits": True, "end_id": None}
    replies = client.generate([speech_request(oracle, clip, 40, **options) for clip in clips])
    outputs = [assert_outputs(reply)[0] for reply in replies]
    audio = (oracle.reference.encodings(clip)[0] for clip in clips)
    pairs = zip(audio, outputs, strict=True)
    logits = (oracle.reference.logits(a, oracle.prompt, output.tokens) for a, output in pairs)
    report(oracle, zip(outputs, logits, strict=True))


@on(llama_logits)
def test_llama(client, oracle):
    prompts = [prompt(oracle.model, length, seed) for length in (4, 30, 80) for seed in range(64)]
    requests = [Request(p, 40, logits=True) for p in prompts]
    outputs = [assert_outputs(reply)[0] for reply in client.generate(requests)]
    logits = (oracle.reference.logits(p, o.tokens) for p, o in zip(prompts, outputs, strict=True))
    report(oracle, zip(outputs, logits, strict=True))
