import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trtllm_gate.records.run import (
    Attempt,
    Issue,
    Outcome,
    Result,
    Run,
    Runtime,
    load_run,
    save_run,
)
from trtllm_gate.reports.evidence import Side
from trtllm_gate.reports.report import Report
from trtllm_gate.reports.terminal import render
from trtllm_gate.util.errors import InputError
from trtllm_gate.verdict.judge import judge

ATTEMPT = Attempt(Outcome.HUNG, "timeout", "né\ud800", outputs={"tokens": [1, None]}, log="x")
RUNTIME = Runtime("1.0.0", False, "build", "L4", frozenset({"executor", "medusa"}))
RUN = Run("installed", "suite", True, RUNTIME, {"t": Result("whisper", [ATTEMPT])})
RUN.known_issues.append(Issue("k", "feature", "link", "report", ["t"]))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def saved(folder):
    save_run(RUN, folder)
    return (folder / "run.json").read_text()


def test_a_record_comes_back_whole_and_later_fields_are_ignored(tmp_path):
    (tmp_path / "run.json").write_text(saved(tmp_path).replace('"area"', '"later": 1, "area"'))
    assert load_run(tmp_path) == RUN


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("}\n", "", "truncated"),
        ('"format": 1', '"format": 2', "format 2 is newer"),
        ('"format": 1', '"form": 1', "not a run record"),
        ('"hung"', '"fine"', "/tests/t/attempts/outcome cannot be 'fine'"),
        ('"complete": true', '"complete": "no"', "/complete cannot be"),
        ('"simulated": false,', "", "/runtime/simulated is missing"),
    ],
)
def test_a_bad_record_is_refused_by_name(tmp_path, old, new, complaint):
    (tmp_path / "run.json").write_text(saved(tmp_path).replace(old, new))
    with pytest.raises(InputError, match=rf"run\.json: .*{complaint}"):
        load_run(tmp_path)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    return folder, saved(folder)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(data=st.data(), junk=JSON)
def test_any_damage_is_refused_or_can_be_judged(whole, data, junk):
    folder, text = whole
    document = json.loads(text)
    spots = list(places(document))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = junk
    (folder / "run.json").write_text(json.dumps(document))
    with suppress(InputError):
        side = Side(folder, load_run(folder))
        verdict = judge(RUN, side.run)
        assert render(Report(verdict, Side(folder, RUN), side)).startswith(verdict.name.upper())
