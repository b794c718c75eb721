import json

import pytest

from trtllm_gate.util.redact import json_without_ci_commands, redact, without_ci_commands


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
        "the disk-full-of-engines-and-checkpoints case",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text, []) == text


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
