"""`cache_salt` keeps tenants apart: a request reuses only blocks of requests with the same salt."""

import pytest

from fixtures.setups.llm import pytorch
from trtllm_gate.testkit.clients.llm_results import reply_of
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.effects import results_of
from trtllm_gate.testkit.scenarios.values import BLOCK, TOP_K
from trtllm_gate.testkit.setups import on

pytestmark = [on(pytorch), pytest.mark.needs("cache-salt"), pytest.mark.about("reuse")]


def assert_finds(client, oracle, blocks, tokens, salt):
    """A request with this salt finds that many whole blocks of its prompt in the cache."""
    request = Request(tokens, 4, options={"cache_salt": salt})
    (result,) = results_of(client, [request])
    oracle.unrecorded().assert_answers([request], [reply_of(result)])
    spare = BLOCK - 1 if blocks else 2  # an unrelated prompt may begin with the same tokens
    if not 0 <= result.cached_tokens - blocks * BLOCK <= spare:
        found = f"found {result.cached_tokens} tokens in the cache, not {blocks} blocks"
        fail("wrong-reuse", f"a request with the salt {salt!r} {found}")


def test_one_prompt_with_two_salts_and_with_none(client, oracle):
    tokens = prompt(oracle.model, 5 * BLOCK + 8, seed=7062)
    for blocks in (0, 5):
        for salt in ("tenant-a", None, "tenant-b"):
            assert_finds(client, oracle, blocks, tokens, salt)


def test_what_each_sample_generated_has_the_salt(client, oracle):
    """A request that continues a sample reuses its block only if it has the same salt."""
    tokens = prompt(oracle.model, BLOCK - 4, seed=7063)
    request = Request(tokens, 16, n=2, sampling=TOP_K, options={"cache_salt": "tenant-a"})
    (reply,) = client.generate([request])
    oracle.assert_answers([request], [reply])
    last = tokens + reply.outputs[-1].tokens
    assert_finds(client, oracle, 0, last, None)
    assert_finds(client, oracle, 1, last, "tenant-a")
