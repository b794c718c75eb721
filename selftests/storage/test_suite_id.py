"""Two runs have one suite id only if the same code judged both."""

import pytest

from trtllm_gate.storage import suite

SOURCE = 'TOLERANCE = 0.1\nTEXT = """\n# not a comment\n"""\nNAME = "a\\" #1"\n'


@pytest.fixture
def changes_the_id(tmp_path, monkeypatch):
    monkeypatch.setattr(suite, "_PACKAGE", tmp_path / "package")

    def changes_the_id(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SOURCE)
        before = suite.suite_id(tmp_path)
        path.write_text(text)
        return suite.suite_id(tmp_path) != before

    return changes_the_id


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("tests/whisper/test_a.py", True),
        ("conftest.py", True),
        ("engines/llama.toml", True),
        ("package/testkit/checks/tokens.py", True),
        ("package/testing.py", True),
        ("package/plugin/failures.py", True),
        ("package/records/signatures.py", True),
        ("fixtures/known_issues.toml", False),
        ("tests/__pycache__/test_a.pyc", False),
        ("package/reports/html.py", False),
    ],
)
def test_all_that_judges_is_in_the_id(changes_the_id, name, counts):
    assert changes_the_id(name, SOURCE.replace("0.1", "0.2")) is counts


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("# Why.\n" + SOURCE.replace("0.1", "0.1  # measured"), False),
        (SOURCE.replace("not a comment", "still none"), True),
        (SOURCE.replace("#1", "#2"), True),
    ],
    ids=["comments", "a string", "a short string"],
)
def test_comments_are_not(changes_the_id, text, counts):
    assert changes_the_id("tests/test_a.py", text) is counts
