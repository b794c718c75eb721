import json

import pytest

from trtllm_gate.util import redact as module
from trtllm_gate.util.redact import (
    hide,
    json_without_ci_commands,
    redact,
    redact_data,
    without_ci_commands,
)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("https://{}@example.org/simple", "user:" + "x" * 2000),
        ("https://{}@example.org/simple", "user:p@ss"),
        ("https://example.org/file?token={}&size=1", "abc"),
        ("https://example.org/file?a=1&X-Amz-Signature={}", "abc"),
        ("Authorization: Bearer {}", "abc.def-ghi"),
        ("no access with {}.", "hf_" + "a" * 34),
        ("no access with {}.", "ghp_" + "a" * 36),
        ("{{'api_key': '{}'}}", "abcdef"),
        ("serve --hf-token={} --port 1", "abcdef"),
        ("MY_TOKEN={}", "abcdefgh"),
        ("api_key: {}\nport: 1", "abc"),
        ("  password: {}", "x"),
        ("password: '{}' was wrong", "two words"),
        ("serve --hf_token {} --port 1", "abcdef"),
        ("['serve', '--api-key', '{}', '--port']", "abcdef"),
        ('{{"api_key":"{}","n":1}}', 'ab\\"c'),
        ('{{"client_secret" : "{}"}}', "abc"),
        ('"{{\\"hf_token\\": \\"{}\\"}}"', "abc"),
        ("X-Api-Key: {}", "abc"),
        ("{{'authorization': 'Basic {}'}}", "abc"),
        ("env_overrides={{'A': '{0}', 'B': '{0}'}}, n=1", "a}b: c"),
        ('"headers": {{"X-Team": "{}"}}, "n": 1', "blue"),
        ("env_overrides:\n  A: {0}\n  B: {0}\nn: 1", "two words"),
    ],
    ids=lambda text: text[:30],
)
def test_a_secret_is_known_by_its_form(form, secret):
    assert redact(form.format(secret), []) == form.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "https://example.org/a@b?page=2",
        "max_tokens=12345678, eos_token='<|endoftext|>', tokens_per_block: 32",
        "KeyError: 'hf_quant_config'",
        "wrong-token: token 3, api_key=None, --max_num_tokens 512 --tokenizer folder",
        '{"token": "the", "logprob": -0.1}',
        "the disk-full-of-engines-and-checkpoints case",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text, []) == text


@pytest.fixture
def hidden(monkeypatch):
    monkeypatch.setattr(module, "_hidden_names", set())
    monkeypatch.setattr(module, "_hidden_values", set())
    variables = {"ONE": "made-up-1111", "TWO": 'a"b\\c', "LEVEL": "INFO", "PIN": 42}
    hide({"model": "some-long-name", "nested": [{"env_overrides": variables}]})


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no login for made-up-1111 on some-long-name", "no login for *** on some-long-name"),
        (json.dumps(['a"b\\c']), '["***"]'),
        ("Setting PIN='42' for 42 requests", "Setting PIN='***' for 42 requests"),
        ("[INFO] Overriding LEVEL: 'WARN' -> 'INFO'", "[INFO] Overriding LEVEL: '***'"),
        ("input_value={'a': 'made-u...p-1111'}", "input_value={'a': '***...***'}"),
    ],
)
def test_a_secret_is_known_by_its_place_in_a_configuration(hidden, text, shown):
    assert redact(text) == shown


def test_data_stays_data(hidden):
    data = {"headers": {"X": 1}, "calls": [{"prompt": "say made-up-1111", "max_tokens": 3}]}
    shown = {"headers": {"X": "***"}, "calls": [{"prompt": "say ***", "max_tokens": 3}]}
    assert redact_data(data) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a ##[error]b", "a ## [error]b"),
        ("##vso[task.complete]", "## vso[task.complete]"),
        ("a\n\t::anything::b", "a\n\t: :anything::b"),
        ("a ::error file=b::c", "a : :error file=b::c"),
        ("in ::cudaFree, std::error_code", "in ::cudaFree, std::error_code"),
    ],
)
def test_ci_commands_are_broken(text, shown):
    assert without_ci_commands(text) == shown
    document = json_without_ci_commands(json.dumps(text))
    assert json.loads(document) == text
    assert without_ci_commands(document) == document
