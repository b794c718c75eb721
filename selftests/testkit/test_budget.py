"""On a real runner, starts and builds are nearly all of a run's time, so their number is capped."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from trtllm_gate.records.known_issues import matches
from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.storage.suite import suite_issues, suite_root
from trtllm_gate.testkit.engines.recipe import load_recipe
from trtllm_gate.util.tomlfile import read_toml

OF_ENGINES = {name for name, each in CAPABILITIES.items() if each.absent} | {"executor-kv-events"}
LACKS = {"with-engines": {"llm-whisper", "kv-manager-v2"}, "without-engines": OF_ENGINES}
each_release = pytest.mark.parametrize("release", LACKS)


@pytest.fixture(scope="module")
def collect(tmp_path_factory):
    def collect(*arguments):
        listing = tmp_path_factory.mktemp("setups") / "tests.json"
        env = os.environ | {"SETUPS_FILE": str(listing), "PYTHONPATH": str(Path(__file__).parent)}
        options = ["--collect-only", "-q", "-p", "list_setups", "-p", "no:cacheprovider"]
        command = [sys.executable, "-m", "pytest", *options, *arguments]
        done = subprocess.run(command, cwd=suite_root(), env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(listing.read_text())

    return collect


@pytest.fixture(scope="module")
def default_run(collect):
    return collect()


def applying_to(release, tests):
    return [test for test in tests if not LACKS[release] & set(test["needs"])]


def starts_an_llm(test):
    own_start = test["runtime"] == "engine" and test["recipe"] is None
    return own_start or test["runtime"] in ("llm", "server")


def names_of_setups(tests):
    return sorted({test["setup"]: test["name"] for test in tests if test["setup"]}.values())


@each_release
def test_starts_of_a_default_run(default_run, release):
    tests = applying_to(release, default_run)
    slow = names_of_setups(filter(starts_an_llm, tests))
    others = names_of_setups(test for test in tests if not starts_an_llm(test))
    assert len(slow) <= 23, slow  # five of them are architectures, and one takes images
    assert len(others) <= 42, others


@each_release
def test_starts_of_a_smoke_run(default_run, release):
    tests = [test for test in applying_to(release, default_run) if test["smoke"]]
    slow = names_of_setups(filter(starts_an_llm, tests))
    assert 1 <= len(slow) <= 2, slow


def test_builds_of_a_default_run(default_run):
    names = {test["recipe"] for test in default_run if test["recipe"]}
    recipes = [load_recipe(suite_root() / "engines" / f"{name}.toml") for name in names]
    builds = {(r.model, r.quantization, *part) for r in recipes for part in r.flags.items()}
    assert len(builds) <= 19, sorted(names)


def test_a_release_without_engines_has_enough_text_tests(default_run):
    tests = applying_to("without-engines", default_run)
    assert sum("whisper" not in test["id"] for test in tests) >= 120


def test_every_test_of_the_first_release_is_still_in_a_default_run(default_run):
    """Saved runs, policies and known issues name tests by their ids."""
    first = Path(__file__).with_name("first_test_ids.txt").read_text().splitlines()
    assert set(first) - {test["id"] for test in default_run} == set()


@pytest.fixture(scope="module")
def ids(collect):
    return [test["id"] for test in collect("--extended")]


@pytest.mark.skipif(bool(importlib.util.find_spec("tensorrt_llm")), reason="one is installed")
def test_every_area_is_listed_with_no_runtime(ids):
    areas = {test.split("/")[1] for test in ids}
    folders = {path.parent.name for path in suite_root().glob("tests/*/test_*.py")}
    assert areas == folders - {"service"}  # its tests come from a policy


def test_no_helper_is_taken_for_a_test(ids):
    """pytest collects any name that begins with "test", even an imported one."""
    assert [test for test in ids if "::test_" not in test] == []


def test_each_planted_bug_names_tests(ids):
    files = suite_root().glob("tools/planted_bugs/*.toml")
    bugs = [bug for path in files for bug in read_toml(path).values()]
    assert {test for bug in bugs for test in bug["tests"]} - set(ids) == set()


def test_each_pattern_of_a_known_issue_names_a_test(ids):
    """Where the cases come from a user's files, it must at least name a test function."""
    functions = [
        f"{path.relative_to(suite_root())}::{name}"
        for path in suite_root().glob("tests/*/test_*.py")
        for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)
    ]

    def names_a_test(pattern):
        if re.search(r"^tests/service/|/test_own_|served\(", pattern):
            function = re.sub(r"\[.*|(?<=::\*).+", "", pattern)
            return any(matches(function, each) for each in functions)
        return any(matches(pattern, test) for test in ids)

    patterns = [pattern for issue in suite_issues().values() for pattern in issue.tests]
    assert [pattern for pattern in patterns if not names_a_test(pattern)] == []
