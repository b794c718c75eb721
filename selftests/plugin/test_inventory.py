"""The record says what was left out, whose code judged, and which runtime was imported."""

import shutil

import pytest
from rig import SITE, Suite

TESTS = """
@pytest.mark.needs("medusa")
def test_first(runtime): pass

def test_second(): pass

@pytest.mark.extended
def test_rare(): pass
"""
FILE = "tests/whisper/test_it.py"
SHARD = """
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name != "test_second"]
"""


def names(run):
    return {test.partition("::")[2] for test in run.record.tests}


def problems(run):
    return [(problem.kind, problem.signature) for problem in run.record.problems]


def test_a_default_run_is_whole_without_the_extended_tests(tmp_path):
    run = Suite(tmp_path, TESTS).run()
    assert (run.status, names(run)) == (0, {"test_first", "test_second"})
    assert (run.record.partial, run.record.extended_off) == (False, 1)
    assert run.record.tests[f"{FILE}::test_first"].needs == ["executor", "medusa"]
    assert run.record.runtime.from_pythonpath


@pytest.mark.parametrize(
    ("argument", "count"), [("--extended", 3), ("-mextended", 1), (f"{FILE}::test_rare", 1)]
)
def test_extended_tests_run_when_asked_for(tmp_path, argument, count):
    listed = Suite(tmp_path, TESTS).run("--collect-only", "-q", argument).output
    assert ("::test_rare" in listed, listed.count("::test_")) == (True, count)


def test_what_settings_and_plugins_leave_out_makes_a_run_partial(tmp_path):
    suite = Suite(tmp_path, TESTS + "def test_zero(): pass")
    suite.write("tests/medusa/test_more.py", "def test_more(): pass")
    suite.write("tests/conftest.py", SHARD)
    hiding = "-o norecursedirs=medusa -o 'python_functions=test_f test_s test_r'"
    run = suite.run(PYTEST_ADDOPTS=hiding)
    assert (run.record.selection, run.record.partial) == ([], True)
    assert run.record.left_out == [
        "tests/medusa/test_more.py",
        f"{FILE}::test_second",
        f"{FILE}::test_zero",
    ]


def test_the_users_folders_are_accounted_for(tmp_path):
    suite = Suite(tmp_path, TESTS)
    suite.write("../mine/conftest.py", "import sys, os\nsys.path.append(os.path.dirname(__file__))")
    suite.write("../mine/limits.py", "EXPECTED = 'data/tokens.json'")
    suite.write("../mine/data/tokens.json", "[1]")
    suite.write("../mine/requirements.txt", "tensorrt_llm==1.0.0")
    suite.write("../mine/test_mine.py", "import limits\ndef test_mine(): pass")
    suite.write("../mine/forgotten.py", "def test_forgotten(): pass")
    suite.write("../misnamed/chat_tests.py", "def test_chat(): assert False")
    run = suite.run("-c", "pyproject.toml", "tests", "../mine", "../misnamed")
    assert (run.status, problems(run)) == (1, [("nothing-collected",) * 2])
    assert "misnamed holds no test" in run.output
    assert run.record.left_out == ["tests/own/chat_tests.py", "tests/own/forgotten.py"]
    assert set(run.record.inputs) == {
        f"tests/own/{name}"
        for name in ("conftest.py", "limits.py", "test_mine.py", "data/tokens.json")
    }


def test_tests_that_import_another_runtime_than_the_target_never_pass(tmp_path):
    suite = Suite(tmp_path, TESTS)
    shutil.copytree(SITE / "tensorrt_llm", suite.root / "other/tensorrt_llm")
    hook = "import sys\ndef pytest_collection(): sys.path.insert(0, 'other')"
    suite.write("tests/conftest.py", hook)
    run = suite.run()
    assert (run.status, problems(run)) == (1, [("wrong-runtime",) * 2])
