"""Options that a known issue says a release ignores."""

import pytest

from trtllm_gate.preflight.judge import known_bugs
from trtllm_gate.records.known_issues import read_issues
from trtllm_gate.util.errors import InputError

ISSUE = """
[[issue]]
id = "length"
feature = "A limit on the length"
link = "https://example.com/7"
versions = ">=1.0"
signature = "output-length"
evidence = "source"
tests = ["tests/*"]
ignores = %s
"""
IGNORES = (
    '{ options = ["SamplingParams.max_tokens", "KvCacheConfig.max_tokens"], backend = "pytorch",'
    " unless = { enable_mixed_sampler = true } }"
)
REQUEST = "\nSamplingParams(max_tokens=1)"


@pytest.fixture
def listed(tmp_path, monkeypatch):
    (tmp_path / "issues.toml").write_text(ISSUE % IGNORES)
    (issue,) = read_issues(tmp_path / "issues.toml")
    monkeypatch.setattr(known_bugs, "suite_issues", lambda: {issue.id: issue})


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        (REQUEST, [3]),
        ("LLM('m', enable_mixed_sampler=False)" + REQUEST, [3]),
        ("LLM('m', enable_mixed_sampler=True)" + REQUEST, []),
        ("_tensorrt_engine.LLM('m')" + REQUEST, []),
        ("params = SamplingParams()\nparams.max_tokens = 1", [3]),
        ("LLM('m', kv_cache_config={'max_tokens': 1})", [2]),
    ],
)
def test_a_line_that_sets_one_gets_the_link(check, listed, source, lines):
    result = check(f"from tensorrt_llm import LLM, SamplingParams, _tensorrt_engine\n{source}")
    warnings = [finding for finding in result["findings"] if finding["kind"] == "known-issue"]
    assert [warning["line"] for warning in warnings] == lines
    assert all("https://example.com/7" in it["message"] and not it["breaking"] for it in warnings)


def test_other_releases_get_no_warning(check, listed, old):
    assert check(f"from tensorrt_llm import *{REQUEST}", sides=(old, old))["findings"] == []


@pytest.mark.parametrize(
    ("ignores", "said"),
    [
        ("{}", "missing key 'options'"),
        ('{ options = ["seed"] }', "write 'seed' as Class.keyword"),
        ('{ options = ["A.b"], backend = "torch" }', "'backend' must be"),
    ],
)
def test_a_bad_entry_is_refused(tmp_path, ignores, said):
    (tmp_path / "issues.toml").write_text(ISSUE % ignores)
    with pytest.raises(InputError, match=said):
        read_issues(tmp_path / "issues.toml")
