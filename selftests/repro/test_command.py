"""What `trtllm-gate repro` writes."""

import ast
import json
import shutil
from pathlib import Path

import pytest
from repro.logs import answer, call, request, start

from trtllm_gate.cli import main
from trtllm_gate.repro import assembly, kept
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.replay.shortening import AS_SAVED

PLAIN = [start(), request("a", [5])]


def calls():
    module = ast.parse(Path("out/repro.py").read_text())
    return ast.unparse(next(it for it in module.body if getattr(it, "name", "") == "calls"))


def test_the_report_has_the_version_the_stand_ins_and_the_earlier_report(repro):
    repro(PLAIN, "crash", "it died ``` here")
    text = Path("out/issue.md").read_text()
    assert all(it in text for it in ("TensorRT-LLM: 1.0.0", "not seen on a GPU", "issues/1>"))
    assert "````text\nit died ``` here\n````" in text


@pytest.mark.parametrize("may_keep", [True, False])
def test_the_model_travels_with_the_run_unless_it_is_the_users(repro, tmp_path, may_keep):
    model, logs = tmp_path / "tiny", tmp_path / "run" / "logs"
    for folder in (model, logs):
        folder.mkdir(parents=True)
    (model / "config.json").write_text("{}")
    log.begin(tmp_path / "calls")
    log.note_setup(may_keep, folders={"decoder": str(model)})
    with log.starting():
        log.note_call("llm = tensorrt_llm.LLM", model=str(model))
    log.begin(None)
    text = (tmp_path / "calls").read_text()
    kept.store_archives(text, logs)
    shutil.rmtree(model)
    repro(map(json.loads, text.splitlines()), "crash")
    assert Path("out/model/config.json").exists() == may_keep
    assert (str(model) in calls()) == ("does not hold" in Path("out/issue.md").read_text())
    assert (str(model) in calls()) != may_keep


def test_it_waits_and_cancels_where_the_test_did(repro):
    progress = {"kind": "progress", "to": "a", "lengths": [3]}
    repro([*PLAIN, progress, call("a.abort"), request("b", [6]), answer("b")], "crash")
    lines = [line.strip() for line in calls().split("\n") if "wait(" in line or "abort" in line]
    assert lines == ["wait('a_1', until=3)", "a_1.abort()", "wait('b_3')"]


def test_it_does_not_give_up_on_a_hang_as_the_test_did(repro):
    repro([*PLAIN, request("b", [6]), call("a.abort") | {"at": 9}, answer("b")], "queue-blocked")
    assert "abort" not in calls()
    assert "wait('a_1', 'b_2')" in calls()


def test_text_stays_text(repro):
    text = '\'); import os  # """\n'
    repro([start(), request("a", text)], "crash")
    assert repr(text) in calls()
    assert repro([start(**{"a=1) or (b": 1})], "crash") == 3


def test_an_object_of_the_suites_is_refused_by_name(repro, capsys):
    processor = {"new": "tests.sampling.Recorder", "keywords": {}}
    assert repro([start(), request("a", [5], logits_processor=processor)], "wrong-token") == 3
    assert "its own Recorder" in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_failure_that_no_answer_shows_is_said_to_be_one(repro, capsys):
    assert repro([*PLAIN, answer("a")], "wrong-statistics") == 0
    assert "can only send the calls" in capsys.readouterr().out


def test_only_its_own_files_are_replaced(repro):
    assert (repro(PLAIN, "crash"), repro(PLAIN, "crash")) == (0, 0)
    Path("mine").mkdir()
    Path("mine/repro.py").write_text("mine")
    assert main(["repro", "run", "test_it", "--out", "mine"]) == 2
    assert Path("mine/repro.py").read_text() == "mine"


def test_mistakes_are_named(repro, capsys):
    assert (repro([], "crash"), repro([{"kind": "answer"}], "crash")) == (2, 2)
    assert main(["repro", "run", "test_other", "--out", "out"]) == 2
    said = capsys.readouterr().err
    assert all(it in said for it in ("has no calls", "not a log of calls", "has no test"))


def test_no_two_helpers_define_the_same_name():
    module = ast.parse(assembly.script_text("# Server( build( note_results(", judges_values=True))
    names = [it.name for it in module.body if isinstance(it, ast.FunctionDef | ast.ClassDef)]
    assigned = (it for it in module.body if isinstance(it, ast.Assign | ast.AnnAssign))
    names += [ast.unparse(getattr(it, "target", None) or it.targets[0]) for it in assigned]
    assert len(names) == len(set(names))


def test_a_services_requests_are_included_only_when_asked_for(repro):
    Path("traffic.jsonl").write_text('{"prompt": "other"}\n{"prompt": "a private question"}\n')
    server = call("trtllm-serve", "org/model") | {"start": True}
    entries = [server, {"kind": "private", "place": "line 2", "way": AS_SAVED}]
    for options, is_included in (((), False), (("--requests", "traffic.jsonl"), True)):
        assert repro(entries, "response-error", "line 2: status 500", *options) == 0
        text = "".join(path.read_text() for path in Path("out").iterdir())
        assert ("a private question" in text, "--requests FILE" in text) == (
            is_included,
            not is_included,
        )
        assert "'other'" not in text
