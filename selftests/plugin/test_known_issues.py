import pytest
from rig import issue

from trtllm_gate.records.known_issues import read_issues
from trtllm_gate.records.run import Runtime
from trtllm_gate.util.errors import InputError

GOOD = issue("test_y[*batch2*]", "broadcast")


def read(tmp_path, text):
    (tmp_path / "issues.toml").write_text(text)
    return read_issues(tmp_path / "issues.toml")


@pytest.mark.parametrize(
    ("name", "listed"),
    [("test_y[a-batch2]", True), ("test_y[batch1]", False), ("test_yb", False)],
)
def test_only_the_star_is_special(tmp_path, name, listed):
    assert read(tmp_path, GOOD)[0].lists(f"tests/test_x.py::{name}") == listed


@pytest.mark.parametrize(
    ("version", "applies"),
    [
        ("0.15.0.dev2024101500", True),
        ("1.3.0rc20", True),
        ("1.0.0+local", True),
        ("1.3.0rc21", False),
        ("0.14.0", False),
        ("unknown", False),
    ],
)
def test_version_ranges_include_pre_releases(tmp_path, version, applies):
    runtime = Runtime(version, False, "build", "L4", frozenset())
    assert read(tmp_path, GOOD)[0].applies_to(runtime) == applies


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (GOOD.replace("signature", "signatur"), "Did you mean 'signature'"),
        (GOOD.replace(">=0.15", "from 0.15"), "PEP 440"),
        (GOOD.replace('"report"', '"hearsay"'), "'evidence' must be"),
        (GOOD.replace("'broadcast'", "[]"), "one or more strings"),
        (GOOD + GOOD, "2 issues have the id"),
        ("issue = [1]", "must be an"),
    ],
)
def test_mistakes_are_named(tmp_path, text, complaint):
    with pytest.raises(InputError, match=rf"issues\.toml.*{complaint}"):
        read(tmp_path, text)
