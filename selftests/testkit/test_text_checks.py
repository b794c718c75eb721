"""The tiny tokenizer, and the checks of text and of guided tokens."""

import json
from random import Random

import numpy as np
import pytest
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.acceptance import refusals
from trtllm_gate.testkit.checks.guides import GRAMMAR, REGEX, SCHEMA, Guide
from trtllm_gate.testkit.checks.text import Continuations, assert_text
from trtllm_gate.testkit.models.tokenizer import (
    BEGIN_ID,
    END_ID,
    PIECES,
    SIZE,
    save_tokenizer,
    text_of,
)


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    save_tokenizer(folder := tmp_path_factory.mktemp("tokenizer"))
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def ids(*pieces):
    return [PIECES.index(each if isinstance(each, bytes) else each.encode()) for each in pieces]


def test_any_text_survives_the_tokenizer(tokenizer):
    text = 'the café, 日本 🙂\n{"a": 1}'
    tokens = tokenizer.encode(text).ids
    assert (tokens[0], text_of(tokens), tokenizer.get_vocab_size()) == (BEGIN_ID, text, SIZE)


def test_pieces_decode_differently_in_context():
    assert [text_of(ids(" sun")), text_of(ids("a", " sun"))] == ["sun", "a sun"]
    assert [text_of(ids(b"\xc3")), text_of(ids(b"\xc3", b"\xa9"))] == ["\ufffd", "é"]


def test_the_library_agrees_on_random_tokens_whole_and_streamed(tokenizer):
    """So no near-tie that a GPU decides otherwise can lead to a text on which they differ."""
    for seed in range(300):
        tokens = Random(seed).choices([*range(SIZE), *ids(" ") * 30], k=20)
        assert tokenizer.decode(tokens) == text_of(tokens)
        stream = DecodeStream(skip_special_tokens=True)
        assert_text("".join(stream.step(tokenizer, t) or "" for t in tokens), text_of(tokens))


def liking(*favourites, **options):
    """A model that always ranks these first, in this order, one logit apart."""
    row = np.zeros(SIZE)
    row[ids(*favourites)] = np.arange(len(favourites), 0, -1)
    return Continuations(lambda tokens: np.tile(row, (len(tokens), 1)), 0.25, **options)


def signature_of(check, *arguments, **keywords):
    with pytest.raises(CheckFailed) as caught:
        check(*arguments, **keywords)
    return caught.value.signature


def test_the_tokens_behind_a_text_are_found():
    model = liking("t", "th", b"\xc3", b"\xa9", top_k=4)
    assert model.assert_text("théth", 4) == ids("th", b"\xc3", b"\xa9", "th")


@pytest.mark.parametrize("text", ["aa", "aaaa", "aab", "a aa", ""])
def test_a_wrong_text_is_caught(text):
    assert liking("a", "b").assert_text("aaa", 3) == ids("a") * 3
    assert signature_of(liking("a", "b").assert_text, text, 3) == "wrong-text"


def test_a_guided_token_is_the_best_that_is_allowed():
    model = liking("x", "2", "1", guide=Guide("regex", "[12]{2}", "[12]{2}"))
    model.assert_tokens(ids("2", "2"), ended=True)
    assert model.assert_text("22", 9) == [*ids("2", "2"), END_ID]
    assert signature_of(model.assert_tokens, ids("2", "1"), ended=True) == "wrong-token"
    assert signature_of(model.assert_tokens, ids("2", "x"), ended=False) == "off-guide"
    assert signature_of(model.assert_tokens, ids("2"), ended=True) == "off-guide"


def test_white_space_in_json_may_be_left_out():
    model = liking(" ", "{", '"', guide=SCHEMA)
    model.assert_tokens(ids("{", '"'), ended=False)
    model.assert_tokens(ids("{", " "), ended=False)


@pytest.mark.parametrize(
    ("guide", "right", "wrong"),
    [
        (SCHEMA, json.dumps({"colour": "red", "ok": True}, indent=1), '{"colour": "red"}'),
        (REGEX, "abcd-123", "abcd-12"),
        (GRAMMAR, "日本 1a and café 2.", "sun 1 and rain."),
    ],
)
def test_the_languages(guide, right, wrong):
    guide.assert_fits(right, finished=True)
    guide.assert_fits(right[:5], finished=False)
    assert signature_of(guide.assert_fits, wrong, finished=True) == "off-guide"


def test_every_refused_option_is_named_and_no_other():
    def objection(options):
        if "child" in options and "parent" not in options:
            return "it needs its parent"
        return "gone" if {"old", "older"} & set(options) else None

    options = dict.fromkeys(["old", "child", "older", "parent"])
    assert refusals(options, objection) == {"old": "gone", "older": "gone"}
    assert refusals({"child": 1, "parent": 2}, objection) == {}
