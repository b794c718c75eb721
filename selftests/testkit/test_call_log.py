"""The call log holds what a reproduction needs, as JSON data, from the moment of each call."""

import base64
import io
import json
from dataclasses import dataclass
from unittest.mock import ANY

import numpy as np
import pytest

from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.data import as_data, assign
from trtllm_gate.testkit.clients.reply import Output, Reply


@dataclass
class Config:
    size: int = 1
    reuse: bool = True

    def __post_init__(self):
        if self.size < 0:
            raise ValueError("size must not be negative")


@pytest.fixture
def entries(tmp_path):
    path = tmp_path / "calls.jsonl"
    with log.starting():
        pass
    log.begin(path)
    yield lambda: [json.loads(line) for line in path.read_text().splitlines()]
    log.begin(None)


def test_a_call_is_on_disk_before_it_returns(entries):
    (seen,) = log.call("result = llm.generate", lambda *_, **__: entries(), [5, 6], n=2)
    given = {"arguments": [[5, 6]], "keywords": {"n": 2}}
    assert seen == {
        "kind": "call",
        "function": "llm.generate",
        "result": "result",
        "at": ANY,
        **given,
    }


def test_an_object_keeps_its_exact_keywords(entries):
    config = log.new(Config, reuse=True)
    assign(config, "size", 4)
    data = as_data(config)
    assert (data["keywords"], data["attributes"]) == ({"reuse": True}, {"size": 4})


def test_any_other_object_shows_what_differs_from_the_default():
    data = as_data(Config(size=3, reuse=True))
    assert (data["keywords"], data["inferred"]) == ({"size": 3}, True)


def test_an_array_comes_back_whole():
    clip = np.arange(6, dtype="f2").reshape(2, 3)
    data = json.loads(json.dumps(as_data(clip)))
    assert (np.load(io.BytesIO(base64.b64decode(data["array"]))) == clip).all()


def test_no_value_of_env_overrides_is_logged(entries):
    log.note_call("LLM", env_overrides={"A": "one"}, more={"env_overrides": {"B": "two"}})
    assert not {"one", "two"} & set(json.dumps(entries()).split('"'))


def test_each_test_repeats_the_start_of_its_runtime(entries, tmp_path):
    with log.starting():
        log.note_call("llm = LLM", model="folder")
    log.begin(tmp_path / "calls.jsonl")
    log.note_call("llm.generate")
    log.note_call("llm.generate")
    assert [each["function"] for each in entries()] == ["LLM", "llm.generate", "llm.generate"]


def test_errors_are_recorded_by_kind_for_one_test(entries):
    with pytest.raises(ValueError, match="negative"):
        log.new(Config, size=-1)
    log.note_reply("result_1", Reply(error="too long", error_kind="RequestError"))
    log.note_reply("result_2", Reply([Output(0, [7])], done=True))
    assert log.errors() == ["ValueError", "RequestError"]
    assert entries()[-1]["outputs"][0]["tokens"] == [7]
    log.begin(None)
    assert log.errors() == []
