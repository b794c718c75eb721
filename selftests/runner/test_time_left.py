from trtllm_gate.records.run import Attempt, Outcome, Result, Run, Span
from trtllm_gate.runner.time_left import in_words, seconds_left


def test_the_starts_and_tests_that_are_left_are_shared_by_the_workers():
    tests = {f"{setup}{n}": Result("", setup=setup) for setup in "abc" for n in range(10)}
    run = Run("installed", "", False, None, tests, workers=2, starts=[Span("a", 60)])
    assert seconds_left(run) is None
    for n in range(10):
        tests[f"a{n}"].attempts.append(Attempt(Outcome.PASSED, seconds=3 if n else 63))
    assert seconds_left(run) == 60 + 10 * 3
    assert [in_words(seconds) for seconds in (1, 130)] == ["about 10 s left", "about 2 min left"]
