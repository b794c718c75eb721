"""Each test is a workload, and gives its name to its metrics: `test_llama` has `llama.latency`.

The LLM class is first because its memory goes back with its process. An Executor's stays in CUDA's
pool, and would count against the LLM class only on releases that have an Executor.
"""

from dataclasses import replace

from fixtures.setups.executor import llama
from fixtures.setups.llm import timed_pytorch
from fixtures.setups.medusa import medusa
from fixtures.setups.whisper import float16
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models import inputs
from trtllm_gate.testkit.setups import on

pytest_plugins = ["perf.meter"]

PROMPT_TOKENS = 64
NEW_TOKENS = 16
STREAMED_TOKENS = 2  # so that the first is not the last, and yet many repeats fit in the time
BATCH = 4
FRAMES = 3000
WHISPER_START = [50258, 50259, 50359, 50363]


def text_batch(model):
    return [Request(inputs.prompt(model, PROMPT_TOKENS, seed), NEW_TOKENS) for seed in range(BATCH)]


def complete(replies, length=NEW_TOKENS):
    """Each reply's output, which must have its full length, or the runtime would look fast."""
    return [assert_complete(reply, length)[0] for reply in replies]


def serve(client, requests):
    """Like `client.generate`, which also waits a little for responses that should not come."""
    replies = client.send(requests)
    while not all(reply.done for reply in replies):
        client.receive()
    return complete(replies)


def stream(client, request):
    (reply,) = client.send([replace(request, max_tokens=STREAMED_TOKENS, streaming=True)])
    while not reply.done:
        client.receive()
        yield
    complete([reply], STREAMED_TOKENS)


def measure(meter, client, requests):
    log.stop()
    meter.first_token(lambda: stream(client, requests[0]))
    meter.latency(lambda: serve(client, requests[:1]))
    meter.throughput(lambda: serve(client, requests))
    meter.memory()
    client.finish()


@on(timed_pytorch)
def test_pytorch(meter, client, model):
    measure(meter, client, text_batch(model))


@on(llama)
def test_llama(meter, client, model):
    measure(meter, client, text_batch(model))


@on(medusa)
def test_medusa(meter, client, model):
    measure(meter, client, text_batch(model))
    meter.acceptance(complete(client.generate(text_batch(model))))


@on(float16)
def test_whisper(meter, client, model):
    """With no end token, every clip costs the same number of steps."""
    clips = [inputs.mel(FRAMES, model.n_mels, seed) for seed in range(BATCH)]
    measure(meter, client, [Request(WHISPER_START, NEW_TOKENS, features=clip) for clip in clips])
