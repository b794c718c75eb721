import itertools
import math

import pytest
from packaging.version import Version

from trtllm_gate.cli import main
from trtllm_gate.commands.bisect import Standing, narrow, to_try
from trtllm_gate.records.run import Attempt, Outcome, Problem, Result, Run, Runtime
from trtllm_gate.runner import launch


@pytest.mark.parametrize("size", range(2, 8))
def test_the_answer_is_the_narrowest_that_can_be_known(size):
    inner = range(1, size - 1)
    subsets = [set(it) for n in range(size - 1) for it in itertools.combinations(inner, n)]
    for first_bad, broken in itertools.product(range(1, size), subsets):
        answers = {str(at): Standing.BAD if at >= first_bad else Standing.GOOD for at in inner}
        answers |= {str(at): Standing.PASSED_OVER for at in broken}
        found = narrow(list(map(str, range(size))), answers.pop)  # which refuses a second asking
        good = max(set(range(first_bad)) - broken)
        bad = min(set(range(first_bad, size)) - broken)
        assert found == list(map(str, range(good, bad + 1)))
        assert broken or len(inner) - len(answers) <= math.ceil(math.log2(size))


def test_pre_releases_count_when_an_end_is_one_of_their_series():
    releases = list(map(Version, ["1.1.0rc0", "1.1.0", "1.3.0rc1"]))
    assert to_try(releases, ["1.0.0", "1.3.0rc3"], pre=False) == ["1.1.0", "1.3.0rc1"]
    assert to_try(releases, ["1.0.0", "1.3.0"], pre=False) == ["1.1.0"]
    assert len(to_try(releases, ["1.0.0", "1.3.0"], pre=True)) == 3


def run_of(target, state):
    """`state` names the test that fails, or what else is wrong."""
    if state == "import-failed":
        return Run(target, "suite", True, None, {}, problems=[Problem(state, state, state)])
    tests = {
        name: Result("a", [Attempt(Outcome.FAILED if name in state else Outcome.PASSED, "slice")])
        for name in ("ours", "other", "steady")
    }
    return Run(target, "suite", True, Runtime(target, False, "", "L4", frozenset()), tests)


@pytest.mark.parametrize(
    ("states", "status", "said"),
    [
        (["", "", "other", "ours", "ours"], 0, "FIRST BAD: 3. The last good one is 2."),
        (["", "ours", "import-failed", "ours", "ours"], 0, "FIRST BAD: 1."),
        (["", "", "ours", "import-failed", "import-failed"], 0, "FIRST BAD: 3."),
        (["", "", "ours", "ours", ""], 2, "nothing blocks the upgrade from 0 to 4"),
        (["ours", "", "", "", "ours"], 2, "nothing blocks"),
        (["import-failed", "", "", "", "ours"], 3, "cannot be told apart"),
    ],
)
def test_what_blocks_the_bad_end_is_followed(tmp_path, monkeypatch, capsys, states, status, said):
    monkeypatch.setattr(launch.Launch, "install", lambda self: None)
    monkeypatch.setattr(launch.Launch, "run", lambda it: run_of(it.target, states[int(it.target)]))
    assert main(["bisect", "0", "4", "--between", "1", "2", "3", "--out", str(tmp_path)]) == status
    assert said in "".join(capsys.readouterr())


def test_ends_that_are_not_releases_need_a_list(capsys):
    assert main(["bisect", "sim", "sim:1.0"]) == 2
    assert "--between" in capsys.readouterr().err
