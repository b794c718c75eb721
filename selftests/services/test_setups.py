"""What the suite would start and run for a service, from a listing of its tests."""

import json
import os
import subprocess
import sys

import pytest

from trtllm_gate.records.known_issues import matches
from trtllm_gate.storage.suite import suite_issues, suite_root
from trtllm_gate.testkit.models import named

LISTER = """
import json, pathlib
from trtllm_gate.testkit.setups import setup_of

def pytest_collection_finish(session):
    setups = {item.nodeid: setup_of(item) for item in session.items}
    listing = {test: [it.name, it.runtime, it.model] for test, it in setups.items()}
    pathlib.Path(__file__).with_suffix(".json").write_text(json.dumps(listing))
"""
POLICY = """
[service.plain]
serve = "trtllm-serve model"
requests = "plain.jsonl"

[service.agent]
serve = "trtllm-serve model --tool_parser qwen3 --reasoning_parser qwen3"
requests = "agent.jsonl"
"""
CHAT = {"messages": [{"role": "user", "content": "Hello"}]}
REQUESTS = {
    "plain": [CHAT | {"presence_penalty": 1}],
    "agent": [
        {"prompt": "Hello", "n": 2, "stop": "."},
        CHAT | {"logprobs": True, "response_format": {"type": "json_schema"}},
        CHAT | {"tools": [{}], "tool_choice": {"type": "function"}},
    ],
}


@pytest.fixture(scope="module")
def tests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    files = {f"{name}.jsonl": "\n".join(map(json.dumps, it)) for name, it in REQUESTS.items()}
    files |= {"model/config.json": "{}", "model/tokenizer.json": "{}"}
    (folder / "model").mkdir()
    for name, text in (files | {"lister.py": LISTER, "policy.toml": POLICY}).items():
        (folder / name).write_text(text)
    options = ["-q", "-p", "lister", "-p", "no:cacheprovider", f"--policy={folder}/policy.toml"]
    command = [sys.executable, "-m", "pytest", "--collect-only", *options]
    env = os.environ | {"PYTHONPATH": str(folder)}
    done = subprocess.run(command, cwd=suite_root(), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((folder / "lister.json").read_text())


def test_a_service_takes_three_starts_and_one_more_for_its_parsers(tests):
    servers = {name for name, runtime, _ in tests.values() if runtime == "server"}
    usual = {f"{role}({it})" for role in ("replay", "served", "capacity") for it in REQUESTS}
    assert servers == usual | {"parsing(agent)"}


def test_the_requests_choose_the_tests(tests):
    penalties = [test for test in tests if "::test_a_penalty[" in test]
    assert penalties == [
        "tests/serve/test_sampling.py::test_a_penalty[chat-presence_penalty-served(plain)]"
    ]


def test_each_setup_names_a_model_that_can_be_made(tests, monkeypatch):
    monkeypatch.setattr(named, "load_like", lambda *_, **__: "like")
    monkeypatch.setattr(named, "scripted_llama", lambda: "scripted")
    assert {named.model_named(model) for _, _, model in tests.values()} == {"like", "scripted"}


def test_each_known_issue_of_the_replay_meets_a_request(tests):
    patterns = [it for issue in suite_issues().values() for it in issue.tests if "_replay" in it]
    assert patterns
    assert [it for it in patterns if not any(matches(it, test) for test in tests)] == []
