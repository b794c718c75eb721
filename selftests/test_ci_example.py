"""The example workflow's own shell, on throw-away repositories."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

WORKFLOW = yaml.safe_load((Path(__file__).parents[1] / "examples/github-actions.yml").read_text())
STEPS = {step.get("id"): step for step in WORKFLOW["jobs"]["gate"]["steps"]}
FROM = "FROM --platform=linux/amd64 nvcr.io/nvidia/tensorrt-llm/release:{} AS base\n"
PIN = "numpy\ntensorrt_llm=={}  # ours\n"


def versions_step(folder, before, after):
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    for files in (before, after):
        for name, text in files.items():
            (folder / name).write_text(text)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "change", "--allow-empty"], check=True)
    (output := folder / "output").touch()
    env = os.environ | WORKFLOW["env"] | {"GITHUB_OUTPUT": str(output)}
    shell = ["bash", "-eo", "pipefail", "-c", STEPS["versions"]["run"]]
    return subprocess.call(shell, cwd=folder, env=env), output.read_text().split()


@pytest.mark.parametrize(
    ("name", "text", "way"), [("Dockerfile", FROM, "tag"), ("requirements.txt", PIN, "pin")]
)
def test_an_upgrade_is_found(tmp_path, name, text, way):
    found = versions_step(tmp_path, {name: text.format("1.0.0")}, {name: text.format("1.3.0rc3")})
    assert found == (0, [f"way={way}", "old=1.0.0", "new=1.3.0rc3"])


def test_another_change_runs_nothing(tmp_path):
    before = {"Dockerfile": FROM.format("1.0.0")}
    assert versions_step(tmp_path, before, {"requirements.txt": "numpy"}) == (0, [])


@pytest.mark.parametrize("before", [FROM.format("1.0.0"), "FROM ubuntu"])
def test_a_version_that_cannot_be_read_fails_the_job(tmp_path, before):
    after = {"Dockerfile": FROM.format("${VERSION}")}
    assert versions_step(tmp_path, {"Dockerfile": before}, after) == (1, [])
