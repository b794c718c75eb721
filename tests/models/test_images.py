"""Images on PyTorch, which take the place of the engines' prompt tables.

tests/medusa/test_report.py has the reported case: images of two sizes with drafts, at batch 2.
"""

from functools import partial

import numpy as np
import pytest

from fixtures.setups.images import DRAFTING, PLAIN, POOL, SERVED, TOKENS_IN_A_CHUNK, can_cut_images
from fixtures.setups.ngram import DRAFT_LENGTH
from trtllm_gate.testkit.checks.scenario import (
    assert_drafts_accepted_and_rejected,
    assert_happened,
    assert_well_timed,
    not_exercised,
)
from trtllm_gate.testkit.checks.text import Continuations
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.server.answers import assert_choices, assert_usage
from trtllm_gate.testkit.models.images.pictures import data_url, picture
from trtllm_gate.testkit.models.tokenizer import SPECIAL, TURN_ID
from trtllm_gate.testkit.outcomes import unsupported
from trtllm_gate.testkit.scenarios.kv_cache import latest_step
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import sentence
from trtllm_gate.testkit.setups import on

GENERAL = (*PLAIN.values(), DRAFTING["mistral3"])  # the last is that of a default run
LENGTH = 64  # where only tokens are seen, about one in ten shows a wrong image
# Each request's images, by height and width.
MIXED_SIZES = ([(112, 168)], [(56, 112), (140, 84)], [(84, 56), (56, 56), (112, 112)], [(56, 84)])


def opening(seed):
    """A text that begins as no other does. It ends with tokens that the model never generates.

    So no cached image is found by chance, and NGram never drafts the tokens of an image.
    """
    return chr(ord("0") + seed) + sentence(seed) + SPECIAL[TURN_ID] * DRAFT_LENGTH


def pictures_of(sizes, seed):
    return [picture(*size, seed) for size in sizes]


def prompts_of(model, sizes, first_seed):
    return [
        model.prompt(opening(seed), *pictures_of(own, seed), sentence(seed))
        for seed, own in enumerate(sizes, first_seed)
    ]


def ask(client, oracle, prompts, max_tokens, then_cancel=None, **options):
    """Logits are checked too, unless there are drafts."""
    logits = client.runtime.args.speculative_config is None
    requests = [Request(prompt, max_tokens, logits=logits, **options) for prompt in prompts]
    replies = client.send(requests)
    if then_cancel:
        client.cancel(then_cancel)
    client.finish()
    oracle.assert_answers(requests, replies)
    return [reply.outputs[0] for reply in replies]


def ask_together(client, oracle, sizes, seed, max_tokens, **options):
    """Start requests in one step, so that their images are encoded together. Gives the steps too.

    Preparing an image takes longer than a step, so they wait behind a request that holds the pool.
    """
    client.steps()
    holding, *prompts = prompts_of(oracle.model, [[(56, 56)], *sizes], seed)
    (holder,) = client.send([Request(holding, POOL - 140, streaming=True)])
    client.wait_for_tokens(holder)
    outputs = ask(client, oracle, prompts, max_tokens, then_cancel=holder, **options)
    steps = client.steps()
    assert_well_timed(any(step.starting > 1 for step in steps), "several prompts share a step")
    return outputs, steps


@on(*GENERAL)
def test_one_image(client, oracle):
    (prompt,) = prompts_of(oracle.model, [[(112, 168)]], 0)
    (output,) = ask(client, oracle, [prompt], LENGTH)
    effects = oracle.reference.effects(prompt, output.tokens)
    blind = [mistake for mistake, effect in effects.items() if effect < 2 * oracle.tolerance]
    assert_happened(not blind, f"the model would notice {' and '.join(blind)}")


@on(*PLAIN.values())
def test_different_numbers_and_sizes_in_a_batch(client, oracle):
    ask_together(client, oracle, MIXED_SIZES, 1, 32)


@on(*DRAFTING.values())
def test_drafts_in_a_batch(client, oracle):
    """A token has two likely successors, so long outputs repeat pairs, which NGram drafts."""
    outputs, _ = ask_together(client, oracle, MIXED_SIZES, 6, 96, streaming=True)
    assert_drafts_accepted_and_rejected(outputs, DRAFT_LENGTH)


@on(*GENERAL)
def test_plain_text_beside_images(client, oracle):
    ask_together(client, oracle, [[(168, 168)], [], [(84, 112)], []], 11, 64)


@on(*PLAIN.values())
def test_a_padded_batch(client, oracle):
    _, steps = ask_together(client, oracle, [[(56, 84)], [(56, 56)]] * 3, 16, 56)
    padded = any(not step.starting and step.generating > 4 for step in steps)
    assert_well_timed(padded, "five or six requests generate in one step")


@on(*GENERAL)
def test_images_that_are_cut_into_chunks(client, oracle):
    if not can_cut_images():
        unsupported("this release cannot run a prompt with images in chunks")
    (prompt,) = prompts_of(oracle.model, [[(224, 168), (196, 224), (168, 196), (224, 224)]], 24)
    length = oracle.reference.inputs(prompt)["input_ids"].numel()
    assert_happened(length > TOKENS_IN_A_CHUNK + 32, "a chunk ends within an image")
    ask(client, oracle, [prompt], LENGTH)


@on(*GENERAL)
def test_the_same_text_with_another_image(client, oracle):
    """The prompts have the same tokens, and differ in their first or in their second image."""
    one, two, other = (picture(168, 168, seed) for seed in (23, 24, 25))
    first, *later = (
        oracle.model.prompt(opening(23), *images, sentence(23))
        for images in ([one, two], [other, two], [one, other], [one, two])
    )
    (output,) = ask(client, oracle, [first], LENGTH)
    logits = [oracle.reference.logits(each, output.tokens) for each in (first, *later[:2])]
    effect = min(np.abs(logits[0] - each).max() for each in logits[1:])
    assert_happened(effect > 2 * oracle.tolerance, "each image matters")
    counts = [latest_step(client).reused_blocks]
    for prompt in later:
        ask(client, oracle, [prompt], LENGTH)
        counts.append(latest_step(client).reused_blocks)
    of_the_text, *_, of_everything = np.diff(counts)
    assert_happened(of_everything > of_the_text, "the blocks of an image are reused")


@on(*DRAFTING.values())
def test_a_draft_from_before_an_image(client, oracle, tokenizer):
    """The prompt's last token and the answer's first also stand before the image.

    So NGram drafts the tokens of the image, which some releases number beyond the vocabulary.
    """
    ask(client, oracle, [echoing_prompt(oracle, tokenizer)], LENGTH)


def echoing_prompt(oracle, tokenizer):
    for seed in range(40, 79):
        last = chr(ord("0") + seed)
        before, after = opening(seed) + last, (picture(112, 112, seed), last)
        first = oracle.reference.logits(oracle.model.prompt(before, *after), [0])[0].argmax()
        text = before + tokenizer.decode([first])
        prompt = oracle.model.prompt(text, *after)
        (logits,) = oracle.reference.logits(prompt, [0])
        is_clear = logits[first] - np.delete(logits, first).max() > oracle.tolerance
        end = oracle.reference.inputs(prompt)["input_ids"][0, -1]
        if is_clear and tokenizer.encode(text)[-2:] == [end, first]:
            return prompt
    return not_exercised("an answer begins with the token before its image")


# The images of each message.
CHATS = {
    "one-image": [[(112, 168)]],
    "three-images": [[(84, 56), (56, 56), (112, 112)]],
    "no-image": [[]],
    "two-turns": [[(56, 112)], [], [(140, 84)]],
}


@pytest.mark.parametrize("chat", CHATS)
@on(*SERVED.values())
def test_chats(server, oracle, chat):
    messages, parts = [], []
    for turn, sizes in enumerate(CHATS[chat]):
        seed = 26 + 3 * list(CHATS).index(chat) + turn
        text, pictures = opening(seed), pictures_of(sizes, seed)
        images = [{"type": "image_url", "image_url": {"url": data_url(each)}} for each in pictures]
        role = "assistant" if turn % 2 else "user"
        messages.append({"role": role, "content": [{"type": "text", "text": text}, *images]})
        parts += [text, *pictures]
    answer = server.ask(**body(messages, LENGTH))

    prompt = oracle.model.prompt(*parts, ":")  # as the chat template ends it
    (choice,) = assert_choices(answer)
    right = Continuations(partial(oracle.reference.logits, prompt), oracle.tolerance)
    right.assert_text(choice.text, LENGTH)
    assert_usage(answer, oracle.reference.inputs(prompt)["input_ids"].numel(), LENGTH)
