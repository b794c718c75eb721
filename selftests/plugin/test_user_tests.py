"""A project outside the checkout, with the example's tests and recipe, on the simulator.

Plain pytest runs today's example. The gate runs the first release's, which must keep working.
"""

import os
import shlex
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from trtllm_gate.records.run import Outcome, load_run
from trtllm_gate.reports.evidence import rerun_command
from trtllm_gate.storage.suite import suite_root

EXAMPLE = [
    "test_chat.py::test_turns_that_share_a_system_prompt[chat]",
    "test_chat.py::test_an_overlong_conversation_is_refused[chat]",
    "test_chat.py::test_the_llm_class_gives_the_same_answers[high_level]",
]
FIRST_EXAMPLE = "selftests/compatibility/written_by_0.1.0/own_tests"
WITH_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}  # all that are installed, as a user has it


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(suite_root() / "examples" / "own_tests", folder / "ci")
    shutil.copytree(suite_root() / FIRST_EXAMPLE, folder / "first")
    return folder


def python(project, *arguments, **env):
    env = os.environ | env | {"TRTLLM_GATE_CACHE": str(project / "cache")}
    command = [sys.executable, "-m", *arguments]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, cwd=project, env=env, check=False, **output)


def passed(folder):
    attempts = load_run(folder).decisive()
    return {test for test, attempt in attempts.items() if attempt.outcome is Outcome.PASSED}


@pytest.fixture(scope="module")
def plain(project):
    return python(project, "pytest", "ci", "--runtime=sim", "--run-dir=plain", **WITH_PLUGINS)


@pytest.fixture(scope="module")
def gated(project, plain):
    """The engine that the plain run built serves as one that the user built."""
    (engine,) = project.glob("cache/engines/*/rank0.engine")
    shutil.copytree(engine.parent, project / "built" / "chat")
    options = ["--recipes", "first", "--engine-dir=built", "-n1", "-k", "chat", "first"]
    return python(
        project, "trtllm_gate", "run", "sim", "--out", "gated", "--", *options, **WITH_PLUGINS
    )


def test_the_example_under_plain_pytest(project, plain):
    assert plain.returncode == 0, plain.stdout
    assert passed(project / "plain") == {f"ci/{test}" for test in EXAMPLE}


def test_own_tests_recipes_and_engines_join_a_run(project, gated):
    assert gated.returncode == 0, gated.stdout
    ours = "tests/executor/test_own_engines.py::"
    assert passed(project / "gated") >= {
        *(f"tests/own/{test}" for test in EXAMPLE),
        f"{ours}test_prompt_lengths[recipe-chat-longest]",
        f"{ours}test_a_prompt_again[built-chat+reuse]",
        f"{ours}test_neighbours_change_nothing[built-chat]",
    }
    recorded = load_run(project / "gated").decisive()
    by_oracle, without_oracle = (
        recorded[f"{ours}test_prompt_lengths[{kind}-chat-longest]"].outputs["greedy-0"]["tokens"]
        for kind in ("recipe", "built")
    )
    assert without_oracle == by_oracle
    assert {"recipes/chat.toml", "tests/own/test_chat.py"} <= set(
        load_run(project / "gated").inputs
    )


def test_the_printed_commands_rerun_own_recipes_and_own_tests(project, gated):
    recipe = "tests/executor/test_own_engines.py::test_prompt_lengths[recipe-chat-longest]"
    own = f"tests/own/{EXAMPLE[1]}"
    run = load_run(project / "gated")
    commands = [shlex.split(rerun_command(SimpleNamespace(test=it), run)) for it in (recipe, own)]
    assert {"--recipes=first", recipe} <= set(commands[0])
    done = python(project, "trtllm_gate", *commands[1][1:], "-n1")
    assert (done.returncode, passed(project / "rerun")) == (0, {own}), done.stdout


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--audio=nowhere", "--audio: 'nowhere' is not a folder"),
        ("--engine-dir=ci", "holds no rank0.engine"),
        ("--llm-options=ci/test_chat.py", "test_chat.py, line"),
        ("--llm-model=ci", "cannot read config.json"),
    ],
)
def test_a_bad_input_ends_the_run_once(project, option, message):
    done = python(project, "pytest", "ci", "--runtime=sim", option)
    assert (done.returncode, done.stdout.count(message)) == (pytest.ExitCode.USAGE_ERROR, 1)


def test_a_project_that_does_not_ask_is_left_alone(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import sys\ndef test_it():\n    assert 'trtllm_gate' not in sys.modules\n"
    )
    assert python(tmp_path, "pytest", **WITH_PLUGINS).returncode == 0
