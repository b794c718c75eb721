"""Which tests run again, with a stand-in for pytest that answers from a script."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from rig.records import PASSED, failed, run_of, said

from trtllm_gate.records.run import Issue, load_run
from trtllm_gate.runner.retries import repeat, retry_failures
from trtllm_gate.verdict.judge import judge

STEADY, RARE = "tests/a/test_b.py::test_steady", "tests/a/test_b.py::test_rare"
RACE = failed(known_issue="race")


@dataclass
class Scripted:
    rare: list  # the attempt at RARE in each round; the run is cut short where they end
    number: int = 1

    def in_round(self, number):
        return replace(self, number=number)

    def run(self, folder, arguments, timeout=None):
        tests = {STEADY: PASSED, RARE: self.rare[self.number - 1 : self.number]}
        for word in arguments:
            if word.startswith("--gate-only="):
                only = json.loads(Path(word.partition("=")[2]).read_text())
                tests = {test: tests[test] for test in only}
        issues = [Issue("race", "A race", "", "report", [RARE], intermittent=True)]
        return run_of(tests, complete=self.number <= len(self.rare), known_issues=issues)


def launch(folder, rare, times=1):
    (folder / "work").mkdir(parents=True)
    session = Scripted(rare)
    run = session.run(folder, [])
    repeat(run, folder, session, [], times)
    retry_failures(run, folder, session, [])
    return load_run(folder)


def test_repeats_find_a_failure_that_the_first_attempt_misses(tmp_path):
    baseline, rare = launch(tmp_path / "old", [PASSED] * 3, 3), [PASSED, PASSED, failed()]
    assert judge(baseline, launch(tmp_path / "once", rare)).name == "pass"
    candidate = launch(tmp_path / "thrice", rare, 3)
    assert [len(result.attempts) for result in candidate.tests.values()] == [3, 3]
    assert said(judge(baseline, candidate)) == ("blocked", [("regression", "wrong-token")])


def test_repeats_that_are_cut_short_are_no_pass(tmp_path):
    run = launch(tmp_path, [PASSED, PASSED], 4)
    assert {change.signature for change in judge(run, run).changes} == {"incomplete", "no-result"}


def test_a_known_race_is_retried_until_it_passes(tmp_path):
    rarely, always = launch(tmp_path / "a", [RACE, PASSED]), launch(tmp_path / "b", [RACE] * 3)
    assert judge(rarely, rarely).name == "pass"
    longest = [max(len(it.attempts) for it in run.tests.values()) for run in (rarely, always)]
    assert longest == [2, 3]
