"""The server gives right answers with each feature that it was asked for, and the feature is on."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.setups.server import served, served_in_bulk, served_padded, served_with_drafts
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import conversation
from trtllm_gate.testkit.setups import on


def assert_serves(client, oracle, requests):
    oracle.assert_answers(requests, client.generate(requests))


@pytest.mark.about("reuse")
@on(served)
def test_prompts_with_the_same_beginning(client, oracle):
    shared = prompt(oracle.model, 70, seed=31)
    for seed in (32, 33):
        assert_serves(client, oracle, [Request(shared + prompt(oracle.model, 9, seed), 6)])


@pytest.mark.about("overlap")
@on(served)
def test_requests_that_end_at_different_steps(client, oracle):
    requests = [Request(prompt(oracle.model, 6, 40 + i), 2 + 3 * i) for i in range(4)]
    assert_serves(client, oracle, requests)


@pytest.mark.about("graphs")
@on(served, served_padded)
def test_a_batch_that_shrinks_through_the_sizes_of_graphs(client, oracle):
    requests = [Request(prompt(oracle.model, 6, 50 + i), 20 + 10 * i) for i in range(4)]
    assert_serves(client, oracle, requests)


@pytest.mark.about("chunks")
@on(served_in_bulk)
def test_a_prompt_of_several_chunks(server, client, oracle):
    length = 2 * server.settings["max_num_tokens"] + 5
    assert_serves(client, oracle, [Request(prompt(oracle.model, length, seed=60), 6)])


@pytest.mark.about("drafts")
@on(served_with_drafts)
def test_chats_whose_drafts_are_kept(server, reader):
    """NGram drafts from earlier answers, so each chat is sent twice."""
    chats = [conversation(seed) for seed in range(3)]
    for stream in (False, True):
        with ThreadPoolExecutor() as threads:
            answers = [threads.submit(server.ask, **body(chat, 12, stream)) for chat in chats]
        for chat, answer in zip(chats, answers, strict=True):
            (choice,) = assert_choices(answer.result())
            reader.after(chat).assert_text(choice.text, 12)


@on(served_with_drafts)
def test_drafts_for_a_request_that_ignores_the_end_token(client, oracle):
    """The client sends `ignore_eos`, which leaves the request with no end id to pad drafts with."""
    assert_serves(client, oracle, [Request(prompt(oracle.model, 9, seed=61), 12)])
