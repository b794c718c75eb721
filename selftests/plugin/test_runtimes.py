"""Runtime fixtures: sharing, order, deadlines, the GPU turn, and giving up."""

from itertools import pairwise

import pytest
from rig import Suite, issue

from trtllm_gate.plugin.controller.crash_counter import CrashCounter
from trtllm_gate.plugin.protocol import abandon, check_not_abandoned
from trtllm_gate.records.run import Attempt, Outcome

FIXTURES = """
@pytest.fixture(scope="session")
def engine(gate):
    with gate.off_the_clock():
        time.sleep(1.2)
    yield "engine"
    event("engine gone")

class Runner:
    def __del__(self):
        event("runner freed")

@runtime_fixture(params=["r"])
def runner(engine):
    if "runner made" not in pathlib.Path(os.environ["EVENTS"]).read_text():
        time.sleep(1.2)
    event("runner made")
    yield Runner()
    event("runner done")

@runtime_fixture(healthy=lambda state: state["answers"]())
def checked():
    event("checked")
    yield {"answers": lambda: True}

@runtime_fixture(params=["slice", "kv-leaf", "order"], healthy=lambda _: True)
def sturdy(request):
    event(f"up for {request.param}")
    yield

@runtime_fixture()
def lacking():
    unsupported("this release has no such sampler")
    yield

@runtime_fixture(needs=["llm-kv-events"])
def missing(engine):
    yield
"""
TESTS = """
def test_missing(missing):
    pass

@pytest.mark.parametrize("runtime", ["a", "b"], indirect=True)
def test_one(runtime):
    pass

def test_runner_fails(runner):
    cycle = [runner]
    cycle.append(cycle)
    assert not cycle

@pytest.mark.parametrize("runtime", ["b", "a"], indirect=True)
def test_known(runtime):
    trt.log(trt.BROADCAST)

@pytest.mark.parametrize("runtime", ["a"], indirect=True)
def test_harmless_known(runtime):
    raise CheckFailed("wrong-token", "the runtime is kept")

@pytest.mark.parametrize("runtime", ["a"], indirect=True)
def test_damaging_known(runtime):
    raise CheckFailed("wrong-token", "the same bug can break the cache, so the runtime is replaced")

@pytest.mark.parametrize("runtime", ["a"], indirect=True)
def test_three(runtime):
    pass

def test_runner_passes(runner):
    pass

@pytest.mark.parametrize("sturdy", ["slice", "kv-leaf"], indirect=True)
@pytest.mark.parametrize("number", [1, 2])
def test_sturdy(request, sturdy, number):
    raise CheckFailed(request.node.callspec.params["sturdy"], "no")

@pytest.mark.parametrize("sturdy", ["order"], indirect=True)
@pytest.mark.parametrize("how", ["surely", "rarely", "maybe", "never"])
def test_ends(sturdy, how):
    event(f"ends {how}")

def test_lacking(lacking):
    pass

@pytest.mark.ends_runtime
def test_checked_last(checked):
    event("checked last")

@pytest.mark.parametrize("answers", [lambda: True, lambda: False, lambda: 1 / 0])
def test_checked(checked, answers):
    checked["answers"] = answers
    raise CheckFailed("wrong-token", "no")
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    issues = issue("test_known[*]", "broadcast") + issue("test_harmless*", "wrong-token", "other")
    issues += issue("test_damaging*", ["kv-leaf", "wrong-token"], "third")
    issues += issue("test_ends[*surely*]", "kv-leaf", "surely")
    issues += issue("test_ends[*rarely*]", "kv-leaf", "rarely") + "intermittent = true\n"
    issues += issue("test_ends[*maybe*]", ["kv-leaf", "wrong-token"], "maybe")
    return Suite(tmp_path_factory.mktemp("runtimes"), TESTS, FIXTURES, issues)


@pytest.fixture(scope="module")
def run(suite):
    return suite.run("--test-timeout=1", "--assert=rewrite", "-m", "whisper")


def test_one_runtime_at_a_time_shared_until_a_failure(suite, run):
    a, b = ["start a", "stop a"], ["start b", "stop b"]
    runner = ["runner made", "runner done", "runner freed"]
    events = [e for e in suite.events() if e.startswith(("st", "runner"))]
    assert events[:-2] == 2 * a + b + runner + runner[:1]
    assert set(events[-2:]) == set(runner[1:])
    assert len(run.record.starts) == 12


def test_a_setup_that_the_release_lacks_is_no_start(run):
    assert "lacking" not in [start.name for start in run.record.starts]


def test_a_wrong_shape_leaves_a_healthy_runtime_alive_and_a_broken_cache_does_not(suite, run):
    assert [suite.events().count(f"up for {error}") for error in ("slice", "kv-leaf")] == [1, 2]


def test_what_is_surest_to_end_a_runtime_runs_last(suite, run):
    order = [event.removeprefix("ends ") for event in suite.events() if event.startswith("ends")]
    assert order == ["never", "rarely", "maybe", "surely"]


def test_a_healthy_runtime_outlives_a_failure_and_what_ends_one_runs_last(suite, run):
    assert [e for e in suite.events() if "checked" in e] == 3 * ["checked"] + ["checked last"]


def test_a_runtime_stops_before_its_engine(suite, run):
    assert "runner done" not in suite.events()[suite.events().index("engine gone") :]


def test_builds_and_starts_are_off_the_tests_clock(run):
    assert run.says("test_runner_fails[r]") == ("failed", "AssertionError")
    assert run.says("test_runner_passes[r]") == ("passed", "")


def test_a_runtimes_needs_are_its_tests_needs(run):
    assert run["test_missing"].capability == "llm-kv-events"


def test_the_record_names_the_configuration_and_selection(run):
    assert run["test_three[a]"].configuration == "runtime[a]"
    assert run.record.selection == ["-m", "whisper"]


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    fixtures = """
    @runtime_fixture(params=range(6))
    def slow():
        event("turn in")
        time.sleep(0.1)
        event("turn out")
        yield
    """
    tests = """
    def busy(name):
        event(f"{name} in")
        time.sleep(0.1)
        event(f"{name} out")

    @pytest.mark.alone
    @pytest.mark.timeout(1, func_only=True)
    @pytest.mark.parametrize("runtime", "ab", indirect=True)
    def test_alone(runtime): busy("alone")

    def test_it(slow, request):
        busy("test")
        if request.node.name == "test_it[5]":
            time.sleep(1.1)
            event("test late")
    """
    suite = Suite(tmp_path_factory.mktemp("sharing"), tests, fixtures)
    assert suite.run("-n", "2").status == 0
    return suite.events()


def test_workers_take_turns_on_the_gpu(two_workers):
    assert [event for event in two_workers if "turn" in event] == 6 * ["turn in", "turn out"]


def test_nothing_runs_beside_a_test_that_is_alone_and_its_wait_is_off_the_clock(two_workers):
    after_entering = [other for one, other in pairwise(two_workers) if one == "alone in"]
    assert after_entering == 2 * ["alone out"]
    running = 0
    for event in two_workers:
        running += {"test in": 1, "test out": -1}.get(event, 0)
        assert not (running and event == "alone in")


def test_a_test_that_is_alone_gets_no_runtime_that_ran_in_company(tmp_path):
    fixtures = """
    @runtime_fixture()
    def spoilt():
        event("start")
        yield
    """
    tests = """
    def test_in_company(spoilt): event("in company")

    @pytest.mark.alone
    @pytest.mark.parametrize("number", [1, 2])
    def test_alone(spoilt, number): event("alone")
    """
    suite = Suite(tmp_path, tests, fixtures)
    assert suite.run().status == 0
    assert suite.events() == ["start", "in company", "start", "alone", "alone"]


DIED = Attempt(Outcome.HUNG, "timeout", configuration="c")
KNOWN = Attempt(Outcome.HUNG, "timeout", configuration="c", known_issue="k")
PASSED = Attempt(Outcome.PASSED, configuration="c")


@pytest.mark.parametrize(
    ("history", "abandoned"),
    [
        ([(f"test_{n % 3}[{n}]", DIED) for n in range(6)], True),
        ([(f"test_{n % 3}[{n}]", DIED) for n in range(5)], False),
        ([(f"test_a[{n}]", DIED) for n in range(20)], False),
        ([(f"test_{n}", KNOWN) for n in range(20)], False),
        ([("test_ok", PASSED)] + [(f"test_{n}", DIED) for n in range(20)], False),
    ],
)
def test_deaths_in_tests_rarely_condemn_a_runtime(tmp_path, history, abandoned):
    counter = CrashCounter(lambda configuration: abandon(tmp_path, configuration))
    for test, attempt in history:
        counter.count(test, attempt)
    check_not_abandoned(tmp_path, "another")
    assert bool(list(tmp_path.iterdir())) == abandoned
