"""A runtime that cannot start is tried twice, however it fails, and passes for no other bug."""

import pytest
from rig import Suite, issue

FIXTURES = """
@runtime_fixture()
def doomed(request):
    how = request.param
    event(how)
    if how == "crashes":
        trt.segfault()
    if how == "hangs":
        trt.log("Error in event loop: no guide")
        time.sleep(600)
    if how != "recovers" or open(os.environ["EVENTS"]).read().count(how) == 1:
        raise ValueError(f"it {how}")
    yield
"""
TESTS = """
@pytest.mark.parametrize("n", range(4))
@pytest.mark.parametrize("doomed", "raises crashes hangs recovers listed".split(), indirect=True)
def test_it(doomed, n): pass

def test_two_runtimes(runtime, doomed): pass
"""
ISSUES = issue("test_it[*]", ["event-loop", "segfault", "ValueError"], "unrelated")
ISSUES += issue("test_it[listed-*]", "cannot-start", "related")


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite(tmp_path_factory.mktemp("starts"), TESTS, FIXTURES, ISSUES)


@pytest.fixture(scope="module")
def run(suite):
    return suite.run("-n", "2")


@pytest.mark.parametrize(
    ("how", "signature", "known_issue"),
    [
        ("raises", "cannot-start", ""),
        ("crashes", "segfault", ""),
        ("hangs", "event-loop", ""),
        ("listed", "cannot-start", "related"),
    ],
)
def test_two_tries_and_one_error(suite, run, how, signature, known_issue):
    attempts = [run[f"test_it[{how}-{n}]"] for n in range(4)]
    assert suite.events().count(how) == 2
    assert [span.name for span in run.record.starts].count(f"doomed[{how}]") == 2
    assert [each.signature for each in attempts] == 2 * [signature] + 2 * ["not-started"]
    assert attempts[3].message == attempts[0].message
    assert {each.known_issue for each in attempts} == {known_issue}


def test_one_failed_start_costs_one_test(run):
    outcomes = [run[f"test_it[recovers-{n}]"].outcome.value for n in range(4)]
    assert outcomes == ["failed", "passed", "passed", "passed"]


def test_a_second_runtime_is_refused(run):
    assert "a test can use one runtime" in run["test_two_runtimes"].message
