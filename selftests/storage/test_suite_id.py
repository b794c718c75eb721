"""Two runs have one suite id only if the same code judged both."""

import re

import pytest

from trtllm_gate.storage import suite
from trtllm_gate.util.tomlfile import read_toml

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
        ("package/watchdog/log_scanner.py", True),
        ("package/simulator/kv/tree.py", True),
        ("package/a_new_part/a.py", True),
        ("package/suite/fixtures/known_issues.toml", False),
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


def test_all_that_a_wheel_carries_of_the_suite_is_in_the_id():
    project = read_toml(suite.suite_root() / "pyproject.toml")
    carried = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert set(carried) == {*suite._IN_SUITE, "pyproject.toml"}


def test_the_suite_imports_nothing_that_is_left_out_of_the_id():
    left_out = "|".join(name.removesuffix(".py") for name in suite._NOT_IN_TESTS)
    pattern = re.compile(rf"trtllm_gate(\.| import )({left_out})\b".encode())
    files = suite._files(suite.suite_root(), suite._IN_SUITE)
    assert [name for name, path in files.items() if pattern.search(path.read_bytes())] == []
