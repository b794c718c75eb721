"""What users stored with the first release still opens, and means what it meant.

That release's own code wrote the records and the verdict in written_by_0.1.0/, from seven tests
of a simulated run. The candidate's were edited first, to give several kinds of change. Never update
those files. Its example of a user's tests is run by plugin/test_user_tests.py.
"""

import json
from pathlib import Path

import pytest

from trtllm_gate.cli import main
from trtllm_gate.commands.policy_file import read_policy
from trtllm_gate.records.known_issues import read_issues
from trtllm_gate.records.run import load_run, save_run
from trtllm_gate.testkit.engines.recipe import load_recipe

STORED = Path(__file__).with_name("written_by_0.1.0")


def assert_keeps(new, old, where=""):
    """`new` has all that `old` has, with the same values. It may have more keys."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), where
        for key in old:
            assert_keeps(new[key], old[key], f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, (ours, theirs) in enumerate(zip(new, old, strict=True)):
            assert_keeps(ours, theirs, f"{where}/{number}")
    else:
        assert new == old, where


@pytest.mark.parametrize("side", ["baseline", "candidate"])
def test_a_run_folder_opens_whole(tmp_path, side):
    run = load_run(STORED / side)
    save_run(run, tmp_path)
    assert run.kind == "simulator"
    assert_keeps(*(json.loads((it / "run.json").read_text()) for it in (tmp_path, STORED / side)))


def test_the_verdict_keeps_every_key_and_value(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    arguments = ["baseline", "candidate", "--policy=trtllm-gate.toml", f"--out={tmp_path}"]
    assert main(["check", *arguments]) == 1
    today = json.loads((tmp_path / "verdict.json").read_text().replace(f"{STORED.resolve()}/", ""))
    stored = json.loads((STORED / "verdict.json").read_text())
    assert all(stored[key] for key in ("changes", "lost", "drift"))
    for sentences in ("summary", "notes"):  # for people, so their words may change
        assert len(today.pop(sentences)) >= len(stored.pop(sentences))
    assert_keeps(today, stored)


def test_the_policy_the_known_issues_and_a_recipe_open():
    policy = read_policy(STORED / "trtllm-gate.toml")
    assert (len(policy.areas), len(policy.waivers), policy.threshold("memory")) == (3, 1, 2.5)
    assert len(read_issues(STORED / "known_issues.toml")) == 12
    recipe = load_recipe(STORED / "recipes" / "whisper-int8-128.toml")
    assert (recipe.quantization, set(recipe.flags)) == ("int8", {"encoder", "decoder"})


def test_a_policy_may_still_require_each_known_issue_of_then(tmp_path):
    names = [issue.id for issue in read_issues(STORED / "known_issues.toml")]
    (tmp_path / "policy.toml").write_text(f"require = {json.dumps(names)}")
    assert read_policy(tmp_path / "policy.toml").require == tuple(names)
