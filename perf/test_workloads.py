"""Each test is a workload, and gives its name to its metrics: `test_llama` has `llama.latency`.

The LLM class is first because its memory goes back with its process. An Executor's stays in CUDA's
pool, and would count against the LLM class only on releases that have an Executor.
"""

from functools import partial
from types import SimpleNamespace

from fixtures import llm as llm_api
from fixtures.executor import Exchange, text_request
from fixtures.llama import llama
from fixtures.medusa import medusa
from fixtures.setups import on, setup_for
from fixtures.whisper import float16, speech_request
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.models import inputs

pytest_plugins = ["perf.meter"]

PROMPT_TOKENS = 64
NEW_TOKENS = 16
STREAMED_TOKENS = 2  # so that the first is not the last, and yet many repeats fit in the time
BATCH = 4
FRAMES = 3000
# Whisper's start tokens, with no end id, so that every clip costs the same number of steps.
ENDLESS = SimpleNamespace(prompt=[50258, 50259, 50359, 50363], end_id=None)


def prompts(model):
    return [inputs.prompt(model, PROMPT_TOKENS, seed) for seed in range(BATCH)]


def complete(replies, length=NEW_TOKENS):
    """A runtime that stops early must not look fast."""
    return [assert_complete(reply, length)[0] for reply in replies]


def serve(executor, requests):
    """Not `Exchange.finish`, which waits a little longer for responses that should not come."""
    exchange = Exchange(executor)
    exchange.send(requests)
    while exchange.open:
        exchange.receive()
    return complete(exchange.replies.values())


def stream(executor, request):
    exchange = Exchange(executor)
    exchange.send([request])
    while exchange.open:
        exchange.receive()
        yield
    complete(exchange.replies.values(), STREAMED_TOKENS)


def measure_executor(meter, executor, request_for, batch):
    requests = [request_for(each, NEW_TOKENS) for each in batch]
    streamed = request_for(batch[0], STREAMED_TOKENS, streaming=True)
    meter.first_token(lambda: stream(executor, streamed))
    meter.latency(lambda: serve(executor, requests[:1]))
    meter.throughput(lambda: serve(executor, requests))
    meter.memory()
    return requests


@setup_for("llm", None, "llm-pytorch")
def pytorch():
    """Without block reuse, since every repeat sends the same prompts."""
    return llm_api.on_pytorch(kv_cache_config=llm_api.llm_cache(enable_block_reuse=False))


@on(pytorch)
def test_pytorch(meter, llm, model):
    batch = prompts(model)
    short, full = (llm_api.params(model, length) for length in (STREAMED_TOKENS, NEW_TOKENS))

    def streamed():
        result = llm.generate_async(batch[0], short, streaming=True)
        yield from result
        complete([llm_api.reply_of(result)], STREAMED_TOKENS)

    meter.first_token(streamed)
    meter.latency(lambda: complete(llm_api.generate(llm, batch[:1], full)))
    meter.throughput(lambda: complete(llm_api.generate(llm, batch, full)))
    meter.memory()


@on(llama)
def test_llama(meter, executor, model):
    measure_executor(meter, executor, text_request, prompts(model))


@on(medusa)
def test_medusa(meter, executor, model):
    requests = measure_executor(meter, executor, text_request, prompts(model))
    meter.acceptance(serve(executor, requests))


@on(float16)
def test_whisper(meter, executor, model):
    clips = [inputs.mel(FRAMES, model.n_mels, seed) for seed in range(BATCH)]
    measure_executor(meter, executor, partial(speech_request, ENDLESS), clips)
