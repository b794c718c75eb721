from dataclasses import replace
from pathlib import Path

import pytest
from preflight import releases

from tools.upstream import __main__ as command
from tools.upstream import dialect, names, recordings
from tools.upstream.check import Problem, Result, check, worst
from tools.upstream.source import Source
from tools.upstream.surface import Offer
from tools.upstream.tree import Tree
from tools.upstream.uses import Use
from trtllm_gate.preflight import load_api

TREE = {
    "cpp/CMakeLists.txt": "",
    "tensorrt_llm/version.py": '__version__ = "1.0.0"',
    "tensorrt_llm/__init__.py": """
        from elsewhere import Foreign

        class Config:
            def __init__(self, model, size=1, *, reuse=False):
                self.size = size
    """,
}
CONFIG = "tensorrt_llm.Config"


@pytest.fixture
def tree(tmp_path):
    return releases.write(tmp_path / "tree", TREE)


@pytest.fixture
def source(tree):
    return Source(load_api(tree))


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (Use("name", f"{CONFIG}.size", ""), None),
        (Use("name", f"{CONFIG}.length", ""), f"the tree has no {CONFIG}.length"),
        (Use("name", f"{CONFIG}.length", "", refused=True), None),
        (Use("name", f"{CONFIG}.size", "", refused=True), "its branch never ran"),
        (Use("name", "simulator.New.size", ""), "give its class a home"),
        (Use("call", CONFIG, "", (), 2, ("reuse",)), None),
        (Use("call", CONFIG, "", (), 3), "takes 2 positional arguments, not 3"),
        (Use("call", CONFIG, "", (), 1, ("model",)), "gets model twice"),
        (Use("call", CONFIG, "", (), 0, ("size",)), "requires model"),
        (Use("call", CONFIG, "", (), 1, ("sizes",)), "has no keyword sizes"),
    ],
)
def test_uses(source, use, said):
    found = [said in problem.message for problem in names.judge(source, use)]
    assert found == [True] * bool(said)


def test_what_the_source_does_not_show_is_unknown(source):
    (problem,) = names.judge(source, Use("name", "tensorrt_llm.Foreign", ""))
    assert Result("names", 1, [problem]).status == 3


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({}, None),
        ({"defaults": {"size": 2}}, "size defaults to 1, not 2"),
        ({"defaults": {"reuse": 0}}, "reuse defaults to False, not 0"),
        ({"defaults": {"length": 1}}, "has no keyword length"),
        ({"defaults": {"model": None}, "required": []}, "requires model"),
        ({"positional": ["model", "reuse"]}, "does not take reuse at position 2"),
    ],
)
def test_offers(source, changes, said):
    offer = replace(Offer(CONFIG, "", "options", ["model"], ["model"], {"size": 1}), **changes)
    found = [said in problem.message for problem in dialect.judge(source, offer)]
    assert found == [True] * bool(said)


def odd(number):
    return [Problem("here", f"{number} is odd")] * (number % 2)


@pytest.mark.parametrize(
    ("cases", "planted", "status"),
    [
        ([2], [(1, "odd")], 0),
        ([3], [(1, "odd")], 1),
        ([2], [(4, "odd")], 1),
        ([2], [(1, "another reason")], 1),
        ([], [(1, "odd")], 3),
    ],
)
def test_a_check_passes_only_if_it_had_cases_and_can_fail(cases, planted, status):
    assert worst([check("evenness", odd, cases, planted)]) == status


@pytest.mark.parametrize(
    ("version", "name", "own"),
    [("0.15.0", "0.16", False), ("1.0.0", "1.0", True), ("1.2.1", "1.3rc3", False)],
)
def test_a_tree_takes_the_next_dialect(version, name, own):
    tree = Tree(Path(), version)
    assert (tree.dialect, tree.has_own_dialect) == (name, own)


@pytest.fixture
def run(tree, tmp_path, monkeypatch):
    """The command, with runs of the suite that take no time and a tree that passes."""

    def record(recording):
        run.recorded.append(recording.target)
        recording.folder.mkdir(parents=True, exist_ok=True)
        recording.log.write_text("FAILED tests/x.py::test_y\n1 failed" if run.exit else "1 passed")
        (recording.folder / "1.jsonl").write_text(Use("name", CONFIG, "x:1").as_line())
        (recording.folder / "status.json").write_text(str(run.exit))

    def run(*options, key="a", exit=0):
        run.recorded, run.exit = [], exit
        monkeypatch.setattr(recordings, "source_key", lambda: key)
        return command.main([str(tree), f"--cache={tmp_path}/cache", *options])

    monkeypatch.setattr(recordings, "record", record)
    monkeypatch.setattr(command, "_examine", lambda *_: [Result("names", 1, [])])
    return run


def test_only_passing_runs_of_the_same_source_are_reused(run, capsys):
    assert run(exit=1) == 1
    assert "FAILED tests/x.py::test_y" in capsys.readouterr().out
    assert (run("--reuse"), len(run.recorded)) == (0, 1)
    assert (run("--reuse"), run.recorded) == (0, [])
    assert (run("--reuse", key="b"), len(run.recorded)) == (0, 1)


def test_a_folder_that_is_no_tree(tmp_path, capsys):
    assert command.main([str(tmp_path)]) == 2
    assert "not a TensorRT-LLM source tree" in capsys.readouterr().err
