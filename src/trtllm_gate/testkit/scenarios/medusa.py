"""Medusa's trees of drafts, and requests with and without an image."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.executor import ExecutorClient
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.runner_cpp import RunnerCppClient
from trtllm_gate.testkit.engines.engine import Engine
from trtllm_gate.testkit.engines.limits import read_config
from trtllm_gate.testkit.models import inputs
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.oracles.text import TextOracle

MAX_TOKENS = 32


def tree(children: dict[tuple[int, ...], int]) -> list[list[int]]:
    """A tree's paths. `children` says how many of the next head's best tokens follow each path."""
    paths = [[*path, choice] for path, count in children.items() for choice in range(count)]
    return sorted(paths, key=lambda path: (len(path), path))


# The 63-choice tree of upstream's Medusa example.
# fmt: off
TREE_63 = tree({
    (): 10,
    (0,): 10, (1,): 7, (2,): 3, (3,): 2, (4,): 1, (5,): 1, (6,): 1, (7,): 1, (8,): 1, (9,): 1,
    (0, 0): 10, (0, 1): 3, (0, 2): 2, (0, 3): 1, (0, 4): 1, (0, 5): 1, (0, 6): 1, (0, 7): 1,
    (1, 0): 2, (2, 0): 1,
    (0, 0, 0): 2,
})
# fmt: on
TREES = {
    "63-choices": TREE_63,
    "chain": tree({(): 1, (0,): 1, (0, 0): 1, (0, 0, 0): 1}),
    "bushy": tree({(): 3, (0,): 2, (1,): 2, (2,): 2, (1, 1): 2, (1, 1, 0): 1}),
}
DEPTH = 4


def text_requests(model: Llama, batch: int, **fields: Any) -> list[Request]:
    """Prompts of different lengths. The last ends just before a block of 64 does."""
    prompts = [inputs.prompt(model, length, seed=0) for length in (21, 5, 100, 63)[:batch]]
    return [Request(tokens, MAX_TOKENS, **fields) for tokens in prompts]


def image_requests(model: Llama, batch: int) -> list[Request]:
    """Prompts with an image each, and different numbers of patches."""
    return [image_request(model, rows, seed) for seed, rows in enumerate((12, 32, 1, 20)[:batch])]


def image_request(model: Llama, rows: int, seed: int) -> Request:
    """A prompt with an image in its middle. Token `vocab_size + i` stands for its row i."""
    text, patches = inputs.prompt(model, 9, seed), range(model.vocab_size, model.vocab_size + rows)
    table = inputs.prompt_table(model, rows, seed)
    return Request([*text[:5], *patches, *text[5:]], MAX_TOKENS, table=table)


def assert_all_greedy(
    oracle: TextOracle, requests: Sequence[Request], replies: Sequence[Reply]
) -> list[Output]:
    """Each request got the base model's own tokens. Gives the outputs."""
    oracle.assert_answers(requests, replies)
    return [reply.outputs[0] for reply in replies]


def fill_medusas_slots(client: Client, engine: Engine) -> None:
    """On the Executor with Medusa, run one full batch. It avoids the issue medusa-unused-slots.

    tests/executor/test_a_fresh_runtime.py shows that bug. It would fail any other test by chance.
    """
    if not isinstance(client, ExecutorClient | RunnerCppClient):
        return
    if "num_medusa_heads" in read_config(Path(engine.decoder))["pretrained_config"]:
        client.generate([Request([5, 6, 7], 1)] * client.max_batch_size)
        client.steps()
