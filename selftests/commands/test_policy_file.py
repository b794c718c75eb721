from contextlib import suppress
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trtllm_gate.commands.policy_file import find_policy, read_policy
from trtllm_gate.util.errors import InputError
from trtllm_gate.verdict.policy import Waiver

POLICY = """areas = ["whisper"]
require = ["medusa-prompt-table"]
accept = ["medusa"]
[thresholds]
perf = 10
memory = "2.5%"
[[waiver]]
test = "tests/whisper/*"
signature = "slice"
reason = "Zoë pads"
expires = 2030-01-31
"""
NESTED = "[tool.trtllm-gate]\n" + POLICY.replace(
    "[thresholds", "[tool.trtllm-gate.thresholds"
).replace("[waiver", "[tool.trtllm-gate.waiver")


def read(folder, data, name="trtllm-gate.toml"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return replace(read_policy(folder / name), source="", today=date.min)


def test_a_policy(tmp_path):
    policy = read(tmp_path, POLICY)
    assert (policy.threshold("latency"), policy.threshold("memory")) == (10, 2.5)
    assert policy.waivers == (Waiver("tests/whisper/*", "slice", "Zoë pads", date(2030, 1, 31)),)
    assert policy.ignores("tests/medusa/test_a.py::test_b")
    assert not policy.ignores("tests/whisper/test_a.py::test_b")


@pytest.mark.parametrize(
    "data",
    [
        POLICY.encode("utf-8-sig"),
        POLICY.encode("utf-16"),
        POLICY.replace("\n", "\r\n").replace(" = ", "\t=\t"),
        POLICY.replace("2030-01-31", '"2030-01-31"'),
        POLICY.replace("2030-01-31", "2030-01-31T12:00:00Z"),
        NESTED,
    ],
    ids=["bom", "utf-16", "crlf", "quoted-date", "time", "nested"],
)
def test_as_people_save_it(tmp_path, data):
    assert read(tmp_path, data) == read(tmp_path, POLICY)


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("areas", "area", "Did you mean 'areas'"),
        ('"whisper"', '"wisper"', "Did you mean 'whisper'"),
        ('"whisper"', "", "is empty"),
        ("prompt-table", "prompt-tables", "Did you mean 'medusa-prompt-table'"),
        ('["medusa"]', '["meduza"]', "Did you mean 'medusa'"),
        ("memory", "memroy", "Did you mean 'memory'"),
        ("10", "0.1", "ambiguous"),
        ("10", "nan", "percentage"),
        ("10", "-5", "percentage"),
        ("expires = 2030-01-31", "", "missing key 'expires'"),
        ("2030-01-31", '"01/02/2030"', "YYYY-MM-DD"),
        ("Zoë pads", " ", "'reason' is empty"),
        ("areas", "[tool.trtllm_gate]\nareas", r"Did you mean \[tool.trtllm-gate\]"),
        ("areas", "[tool.trtllm-gate]\nareas", "outside the policy"),
    ],
)
def test_mistakes_are_named(tmp_path, right, wrong, complaint):
    with pytest.raises(InputError, match=f"trtllm-gate.toml: .*{complaint}"):
        read(tmp_path, POLICY.replace(right, wrong, 1))


def test_the_nearest_policy_in_the_checkout_is_found(tmp_path):
    inner = tmp_path / "my repo" / "service"
    inner.mkdir(parents=True)
    (inner.parent / ".git").mkdir()
    (tmp_path / "trtllm-gate.toml").write_text(POLICY)
    (inner / "pyproject.toml").write_text("[project]")
    assert find_policy(inner).source == ""
    (inner.parent / "pyproject.toml").write_text(NESTED)
    assert find_policy(inner).areas == ("whisper",)
    (inner.parent / "trtllm-gate.toml").write_text(POLICY)
    with pytest.raises(InputError, match="both hold a policy"):
        find_policy(inner)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    line=st.sampled_from(POLICY.splitlines()),
    value=st.sampled_from(["[[1]]", "[{}]", "{a=1}", "true", "1e999", "12:00:00", '""', "[]"]),
)
def test_any_value_is_refused_or_usable(tmp_path_factory, line, value):
    text = POLICY.replace(line, f"{line.partition('=')[0].strip('[]')} = {value}")
    with suppress(InputError):
        policy = read(tmp_path_factory.mktemp("fuzz"), text)
        assert all(isinstance(name, str) for name in policy.areas + policy.require + policy.accept)
