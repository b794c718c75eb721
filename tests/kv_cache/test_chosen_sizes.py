"""The sizes that a release chooses by itself are sane, and can be used to the full.

https://github.com/NVIDIA/TensorRT-LLM/pull/15881 and 16802
"""

from fixtures.setups.sizes import SEQUENCE_LIMIT, several_windows, unsized, unsized_beams
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.setups import on

NEW_TOKENS = 4


def fill_the_sequence(client, model, count):
    """Requests that end one token before `max_seq_len`, which upstream keeps for itself."""
    length = SEQUENCE_LIMIT - NEW_TOKENS - 1
    prompts = [prompt(model, length, seed=80 + number) for number in range(count)]
    requests = [client.plain_request(tokens, NEW_TOKENS) for tokens in prompts]
    replies = client.generate(requests)
    for reply in replies:
        if reply.is_refusal:
            fail("sequence-limit", f"a sequence within max_seq_len is refused: {reply.error}")
        assert_complete(reply, NEW_TOKENS, client.only_width)
    return requests, replies


@on(unsized, unsized_beams)
def test_the_longest_sequence_is_served(client, oracle):
    oracle.assert_answers(*fill_the_sequence(client, oracle.model, count=1))


@on(unsized)
def test_the_pool_holds_a_full_batch_of_the_longest_sequences(client, model):
    """That is a few MB, and the runtime was given a tenth of the GPU."""
    client.steps()
    fill_the_sequence(client, model, client.max_batch_size)
    *_, step = client.steps()
    held, needed = step.max_blocks * step.block_size, client.max_batch_size * SEQUENCE_LIMIT
    if held < needed:
        fail("kv-pool", f"the pool holds {held} tokens, and a full batch has {needed}")


@on(several_windows)
def test_the_longest_sequences_with_a_window_for_each_layer(client, model):
    """The prompts outgrow the smaller window. tests/models judges the tokens of such models."""
    fill_the_sequence(client, model, client.max_batch_size)
