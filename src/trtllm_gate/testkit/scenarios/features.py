"""Evidence that a runtime's features are really on.

Upstream turns a feature off with no more than a warning, for many reasons. A test about that
feature would then pass and prove nothing. So it is marked `@pytest.mark.about("reuse")`, and
before it runs, a probe from this module looks for the feature in what the runtime does.
"""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.llm import LlmClient
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.steps import Step
from trtllm_gate.testkit.compat import is_pytorch
from trtllm_gate.testkit.engines.engine import Engine
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import idle_step
from trtllm_gate.testkit.scenarios.processors import WatchForAReplay
from trtllm_gate.testkit.scenarios.values import HOT
from trtllm_gate.testkit.setups import Setup, field_of

_seeds = itertools.count(777_000)  # no test has these prompts, so none is in a cache
_LONG_PROMPT = 200  # a setup that is there for chunks has a smaller budget of tokens for a step


def reuses_blocks(client: Client, model: Llama) -> bool:
    """A prompt that is sent again raises the count of reused blocks."""
    request = client.plain_request(prompt(model, 100, next(_seeds)), 1)
    first, second = (_steps_of(client, request)[-1] for _ in range(2))
    return second.reused_blocks > first.reused_blocks


def takes_prompts_in_chunks(client: Client, model: Llama) -> bool:
    """A prompt beyond the budget for a step is served, and in more than one step."""
    client.steps()
    reply = client.ask(client.plain_request(prompt(model, _LONG_PROMPT, next(_seeds)), 1))
    return reply.error is None and sum(step.starting for step in client.steps()) > 1


def keeps_drafts(client: Client, model: Llama) -> bool:
    """A step gives several tokens. NGram drafts from earlier answers, so each prompt goes twice."""
    prompts = [prompt(model, 12, next(_seeds)) for _ in range(3)]
    # NGram has known issues both with stop words and with no end token.
    ending = client.ending_as_the_model_does(model.end_id)
    requests = [client.plain_request(each, 12, streaming=True, **ending) for each in prompts]
    replies = [*client.generate(requests), *client.generate(requests)]
    return any(max(assert_outputs(reply)[0].chunks) > 1 for reply in replies)


def overlaps_steps(client: Client, model: Llama) -> bool:
    """A request that stops is in one step too many, which began before its stop was seen."""
    plain = client.plain_request(prompt(model, 5, next(_seeds)), 4)
    first_token = assert_outputs(client.ask(plain))[0].tokens[0]
    client.steps()
    (output,) = assert_outputs(client.ask(replace(plain, stop_words=[[first_token]])))
    # That step's statistics may be held back until another request comes.
    steps = [*client.steps(), *_steps_of(client, replace(plain, max_tokens=1))]
    return sum(step.generating for step in steps) >= len(output.tokens)


def replays_graphs(client: Client, model: Llama) -> bool:
    """A step replays a CUDA graph. No statistic says so, and so a logits processor looks."""
    with tempfile.TemporaryDirectory() as folder:
        flag = Path(folder, "replayed")
        sampling = {"logits_processor": WatchForAReplay(flag)}
        reply = client.ask(
            client.plain_request(prompt(model, 5, next(_seeds)), 3, sampling=sampling)
        )
        return flag.exists() or reply.is_refusal  # then nothing can tell


def samples(client: Client, model: Llama) -> bool:
    """Very hot requests with different seeds get different tokens."""
    hot = [Request([5, 6, 7], 6, sampling=HOT | {"seed": 1000 * seed}) for seed in (1, 2, 3)]
    return len({tuple(assert_outputs(reply)[0].tokens) for reply in client.generate(hot)}) > 1


Probe = Callable[[Client, Llama], bool]

# Each feature's probe, and what completes "the test proves nothing unless".
FEATURES: dict[str, tuple[Probe, str]] = {
    "reuse": (reuses_blocks, "the runtime reuses blocks"),
    "chunks": (takes_prompts_in_chunks, "the runtime takes long prompts in chunks"),
    "drafts": (keeps_drafts, "the runtime keeps drafts"),
    "overlap": (overlaps_steps, "the runtime overlaps its steps"),
    "graphs": (replays_graphs, "the runtime replays CUDA graphs"),
}
_NEED_STATISTICS = (reuses_blocks, takes_prompts_in_chunks, overlaps_steps)

_found: WeakKeyDictionary[Client, set[Probe]] = WeakKeyDictionary()


def features_of(setup: Setup, engine: Engine, client: Client) -> dict[str, bool]:
    """Which features the setup turns on, or leaves to a release that has them on by default.

    This reads our own configuration. The runtime's copy would show what it has turned off.
    """
    config = setup.configuration(engine)
    on_pytorch = setup.runtime == "server" or is_pytorch(client.runtime)
    cache = field_of(config, "kv_cache_config")
    is_default = "enable_block_reuse" not in getattr(cache, "model_fields_set", dir(cache))
    chunks = any(field_of(config, f"enable_chunked_{name}") for name in ("prefill", "context"))
    budget = field_of(config, "max_num_tokens") or _LONG_PROMPT
    drafts = bool(field_of(config, "speculative_config"))
    return {
        "reuse": field_of(cache, "enable_block_reuse", True) or (is_default and on_pytorch),
        "chunks": chunks and (setup.runtime == "server" or budget < _LONG_PROMPT),
        "drafts": drafts,
        "overlap": on_pytorch and not (drafts or field_of(config, "disable_overlap_scheduler")),
        "graphs": on_pytorch and field_of(config, "cuda_graph_config", True) is not None,
    }


def assert_is_on(feature: str, client: Client, model: Llama) -> None:
    """Fail as `not-exercised` if the feature is off. Once it is found, it is not probed again."""
    probe, scenario = FEATURES[feature]
    is_on = client.shows(feature)
    if is_on is None:
        client = client.with_statistics
        if probe in _NEED_STATISTICS and not client.has_steps:
            return
        if probe is replays_graphs and not isinstance(client, LlmClient):
            return  # only the `LLM` class takes a logits processor
        is_on = _probed(probe, client, model)
    assert_happened(is_on, scenario)


def require_sampling(client: Client, model: Llama) -> None:
    """End the test as unsupported on a runtime that always takes the best token.

    Call it last in a test of an option that narrows sampling, which such a runtime would pass.
    """
    if not _probed(samples, client, model):
        unsupported("this runtime has no sampling: it takes the best token whatever is asked")


def _probed(probe: Probe, client: Client, model: Llama) -> bool:
    """A probe gets a second try, since on a busy machine statistics may come late."""
    found = _found.setdefault(client, set())
    if probe in found or probe(client, model) or probe(client, model):
        found.add(probe)
    return probe in found


def _steps_of(client: Client, request: Request) -> list[Step]:
    assert_outputs(client.ask(request), request.n)
    return client.steps() or [idle_step(client, client.plain_request([5, 6, 7], 1))]
