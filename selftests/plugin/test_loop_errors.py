"""A known issue that kills the event loop excuses no other death of it."""

import pytest
from rig import Suite, issue

TESTS = """
@pytest.mark.parametrize("function", ["add_bias", "another"])
@pytest.mark.parametrize("ending", ["fails", "hangs"])
@pytest.mark.parametrize("evidence", ["seen", "presumed"])
def test_dies(evidence, ending, function):
    trt.log(f'  File "sampler.py", line 1, in {function}')
    trt.log("Error in event loop: Sampling failed")
    if ending == "hangs":
        trt.hang()
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    issues = "".join(
        issue(f"test_dies[{name}-*", "event-loop", name)
        + f'loop_error = "in add_bias"\nseen = ["{version}"]\n'
        for name, version in (("seen", "1.0.0"), ("presumed", "1.2.1"))
    )
    return Suite(tmp_path_factory.mktemp("loop_errors"), TESTS, issues=issues).run()


@pytest.mark.parametrize("ending", ["fails", "hangs"])
@pytest.mark.parametrize(
    ("evidence", "function", "signature", "known_issue"),
    [
        ("seen", "add_bias", "event-loop", "seen"),
        ("seen", "another", "other-loop-error", ""),
        ("presumed", "another", "event-loop", "presumed"),
    ],
)
def test_the_error_must_be_the_listed_one(run, ending, evidence, function, signature, known_issue):
    attempt = run[f"test_dies[{evidence}-{ending}-{function}]"]
    assert (attempt.signature, attempt.known_issue) == (signature, known_issue)
