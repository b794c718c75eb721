"""Each test is a workload, and gives its name to its metrics: `test_llama` has `llama.latency`.

The LLM class is first because its memory goes back with its process. An Executor's stays in CUDA's
pool, and would count against the LLM class only on releases that have an Executor.
"""

from types import SimpleNamespace

from fixtures import llm as llm_api
from fixtures.executor import Exchange, text_request
from fixtures.llama import llama
from fixtures.medusa import medusa
from fixtures.setups import on
from fixtures.whisper import float16, speech_request
from trtllm_gate.checks.outputs import assert_complete
from trtllm_gate.models import inputs

pytest_plugins = ["perf.meter"]

PROMPT_TOKENS = 64
NEW_TOKENS = 16
BATCH = 4
FRAMES = 3000
# Whisper's start tokens, with no end id, so that every clip costs the same number of steps.
ENDLESS = SimpleNamespace(prompt=[50258, 50259, 50359, 50363], end_id=None)


def prompts(model):
    return [inputs.prompt(model, PROMPT_TOKENS, seed) for seed in range(BATCH)]


def complete(replies):
    """A runtime that stops early must not look fast."""
    return [assert_complete(reply, NEW_TOKENS)[0] for reply in replies]


def tokens_in(outputs):
    return sum(len(output.tokens) for output in outputs)


def serve(executor, requests):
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
    complete(exchange.replies.values())


def measure_executor(meter, executor, request_for, batch):
    requests = [request_for(each) for each in batch]
    streamed = request_for(batch[0], streaming=True)
    meter.latency(lambda: stream(executor, streamed))
    meter.throughput(lambda: tokens_in(serve(executor, requests)))
    meter.memory()


def text(prompt, **options):
    return text_request(prompt, NEW_TOKENS, **options)


@on(llm_api.pytorch)
def test_pytorch(meter, llm, model):
    batch, sampling = prompts(model), llm_api.params(model, NEW_TOKENS)

    def streamed():
        result = llm.generate_async(batch[0], sampling, streaming=True)
        yield from result
        complete([llm_api.reply_of(result)])

    meter.latency(streamed)
    meter.throughput(lambda: tokens_in(complete(llm_api.generate(llm, batch, sampling))))
    meter.memory()


@on(llama)
def test_llama(meter, executor, model):
    measure_executor(meter, executor, text, prompts(model))


@on(medusa)
def test_medusa(meter, executor, model):
    measure_executor(meter, executor, text, prompts(model))
    meter.acceptance(serve(executor, list(map(text, prompts(model)))))


@on(float16)
def test_whisper(meter, executor, model):
    clips = [inputs.mel(FRAMES, model.n_mels, seed) for seed in range(BATCH)]

    def speech(clip, **options):
        return speech_request(ENDLESS, clip, NEW_TOKENS, **options)

    measure_executor(meter, executor, speech, clips)
