"""Sending requests with sampling options, and judging what comes back by the oracle."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorrt_llm
import tensorrt_llm.bindings.executor as trtllm

from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks import options
from trtllm_gate.testkit.checks.judging import judging_all
from trtllm_gate.testkit.checks.outputs import assert_all_different, assert_complete, assert_outputs
from trtllm_gate.testkit.checks.refusals import assert_neighbours_served, end_if_refused
from trtllm_gate.testkit.checks.tokens import Floats
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.executor import ExecutorClient
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.models.llama import Llama
from trtllm_gate.testkit.oracles.text import TextOracle
from trtllm_gate.testkit.outcomes import fail, unsupported
from trtllm_gate.testkit.scenarios.option_cases import Case, only_even_tokens
from trtllm_gate.testkit.scenarios.values import MAX_TOKENS


def require_fields(client: Client, *names: str) -> None:
    """End the test as unsupported unless the release has these sampling options."""
    on_executor = isinstance(client, ExecutorClient)
    holder = trtllm.SamplingConfig if on_executor else tensorrt_llm.SamplingParams
    if missing := [name for name in names if not compat.takes(holder, name)]:
        unsupported(f"this release's {holder.__name__} has no {missing[0]}")


def scored(
    oracle: TextOracle, request: Request, reply: Reply
) -> Iterator[tuple[list[int], Floats]]:
    """For each output, the tokens that were drawn and the oracle's logits for them."""
    for output in assert_outputs(reply, request.n):
        tokens = options.drawn_tokens(request, output)
        yield tokens, oracle.reference.logits(request.prompt, tokens)


def assert_obeyed(
    oracle: TextOracle, requests: Sequence[Request], replies: Sequence[Reply]
) -> None:
    """Each output is one that its request's options allow."""
    with judging_all() as check:
        for request, reply in zip(requests, replies, strict=True):
            with check():
                for tokens, logits in scored(oracle, request, reply):
                    options.assert_obeys(request, tokens, logits, oracle.tolerance)


def assert_effect(oracle: TextOracle, case: Case, reply: Reply) -> None:
    """The reply obeys the case's option. If it was plainly ignored, the signature says so."""
    requests = case.request, case.without
    with judging_all() as check:
        for tokens, logits in scored(oracle, case.request, reply):
            with check():
                options.assert_has_effect(*requests, tokens, logits, oracle.tolerance)


def assert_only_even_tokens(oracle: TextOracle, plain: Request, reply: Reply) -> None:
    """The reply to `plain` obeys the processor `OnlyEvenTokens`.

    If the processor only missed some steps, the signature is `processor-skipped`.
    """
    case = Case(only_even_tokens(oracle.model, plain), plain)
    for tokens, logits in scored(oracle, case.request, reply):
        rows = [
            options.allowed(each, tokens, logits, oracle.tolerance)
            for each in (case.request, plain)
        ]
        processed, unprocessed = (each[range(len(tokens)), tokens] for each in rows)
        if not (processed.all() or unprocessed.all()) and (processed | unprocessed).all():
            fail("processor-skipped", f"the processor missed the steps of the odd ones in {tokens}")
    assert_effect(oracle, case, reply)


def assert_unharmed(
    oracle: TextOracle, neighbours: Sequence[Request], replies: Sequence[Reply]
) -> None:
    """Plain requests get their answers, whatever becomes of another request in their batch."""
    assert_neighbours_served(replies)
    oracle.assert_answers(neighbours, replies)


def all_draws(
    oracle: TextOracle, requests: Sequence[Request], replies: Sequence[Reply]
) -> tuple[list[int], Floats]:
    """All tokens of all outputs, and a row of logits for each."""
    draws = [
        each
        for request, reply in zip(requests, replies, strict=True)
        for each in scored(oracle, request, reply)
    ]
    tokens, logits = zip(*draws, strict=True)
    return np.concatenate(tokens).tolist(), np.concatenate(logits)


def results_of(client: Client, requests: Sequence[Request]) -> list[Any]:
    """Send requests to the `LLM` class. Gives its own results, which hold more than a `Reply`."""
    for request in requests:
        require_fields(client, *request.sampling)
    replies = client.generate(requests)
    for request, reply in zip(requests, replies, strict=True):
        end_if_refused(client, reply, *request.sampling)
        assert_outputs(reply, request.n)
    return [reply.result for reply in replies]


def three_samples(
    client: Client, model: Llama, sampling: Mapping[str, Any] | None = None, **fields: Any
) -> Iterator[tuple[list[int], Output]]:
    """Ask for three samples of two prompts, which must differ. Gives each with its prompt."""
    sampling = {"top_k": 8, **(sampling or {})}
    prompts = [prompt(model, length, seed=0) for length in (9, 30)]
    requests = [Request(each, MAX_TOKENS, n=3, sampling=sampling, **fields) for each in prompts]
    for tokens, reply in zip(prompts, client.generate(requests), strict=True):
        assert_all_different(assert_complete(reply, MAX_TOKENS, 3))
        yield from ((tokens, output) for output in reply.outputs)
