import json
import traceback

import pytest

from trtllm_gate.records.signatures import CheckFailed, find
from trtllm_gate.services.features import features_of
from trtllm_gate.services.request_file import SavedRequest
from trtllm_gate.testkit.replay import privacy, shortening
from trtllm_gate.testkit.replay.formats import why_not_json

TEXT = "Zoë Quux has gout, and PIN 4711. The prompt is too long, she says."
BODY = {"messages": [{"role": "user", "content": TEXT}], "user": "u"}


def saved(body):
    return SavedRequest(7, 1, "chat", features_of("chat", body), 0, body)


@pytest.fixture
def censor(monkeypatch):
    source = ["Multiple response is not supported", "The prompt is too long"]
    phrases = {phrase for text in source for phrase in privacy._phrases(text.split())}
    monkeypatch.setattr(privacy, "_phrases_of_the_release", lambda: phrases)
    return privacy.Censor([BODY])


@pytest.mark.parametrize(
    "quoted", [TEXT, json.dumps(BODY), repr(TEXT.encode()), TEXT[5:14], "[4711]"]
)
def test_only_the_releases_own_words_are_kept(censor, quoted):
    line = f"ValueError: Multiple response is not supported: {quoted}\n"
    assert censor.log_line(line) == "ValueError: Multiple response is not supported"


def test_a_censored_log_still_shows_a_death_and_its_place(censor):
    frame = '  File "/opt/tensorrt_llm/a.py", line 3, in step'
    assert censor.log_line(frame + "\n") == frame
    shown = censor.log_line(f"[TRT-LLM] [E] Error in event loop: {TEXT}")
    assert (shown, [it.id for it in find(shown)]) == ("Error in event loop", ["event-loop"])


def test_a_validation_error_gives_the_field(censor):
    error = str([{"type": "extra_forbidden", "loc": ("body", "user"), "input": TEXT}])
    assert (censor.fields_named(error, BODY), censor.message(error)) == (["user"], "")


def test_no_error_carries_the_text_out():
    with pytest.raises(CheckFailed, match="line 7: ValueError at") as raised:
        privacy.privately("line 7", int, TEXT)
    assert "Quux" not in "".join(traceback.format_exception(raised.value))


def test_no_url_is_sent_or_fetched():
    picture = {"type": "image_url", "image_url": {"url": "http://127.0.0.1:9/scan.png"}}
    body = shortening.body_to_send(saved({"messages": [{"content": [picture]}]}), "whole", "m")
    assert body["messages"][0]["content"][0]["image_url"]["url"].startswith("data:image/")
    video = saved({"messages": [{"content": [{"type": "video_url", "video_url": {"url": "x"}}]}]})
    assert "line 7 has video_url content" in shortening.why_not_replayed(video)
    assert why_not_json("{}", {"$ref": "http://127.0.0.1:9/schema"}, finished=True) is None


def test_a_long_request_is_made_short():
    long = {"messages": [{"content": "a" * 10**6 + "z"}], "max_completion_tokens": 999, "n": 99}
    body = shortening.body_to_send(saved(long), "streamed", "m")
    assert body["messages"][0]["content"] == "a" * (shortening.MOST_CHARACTERS - 1) + "z"
    assert (shortening.token_limit(body), body["n"], body["stream"]) == (8, 32, True)
    assert long["n"] == 99
