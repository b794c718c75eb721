"""How a test that leaves its worker alive is judged."""

from xml.etree import ElementTree

import pytest
from rig import Suite, issue

SECRET = "hunter2hunter2"
TESTS = """
def test_first_user(runtime):
    trt.log("Invalid input shape")

def test_error_in_an_older_childs_log(runtime):
    runtime.log_in_child(trt.BROADCAST)

def test_clean_afterwards(runtime):
    pass

def test_buffered_native_error():
    trt.printf("Assertion failed: isLeaf() (kvCacheManager.cpp:435)")

def test_error_in_a_thread():
    import threading
    def loop():
        raise AssertionError("fail to schedule any pending request")
    thread = threading.Thread(target=loop)
    thread.start()
    thread.join()

def test_cause_outranks_consequence():
    trt.log(trt.BROADCAST)
    raise CheckFailed("response-error", "forwardAsync function: Invalid input shape")

def test_chained_exception():
    raise ValueError("lost") from RuntimeError("slice 1152000 exceeds buffer size 576000")

def test_source_is_not_scanned():
    '''Broadcast has incompatible dimensions'''
    raise CheckFailed("wrong-token", "no")

def test_error_then_skip():
    trt.log(trt.BROADCAST)
    unsupported("whatever")

def test_known():
    trt.log(trt.BROADCAST)

def test_known_but_different():
    raise CheckFailed("wrong-token", "no")

def test_known_but_passes():
    pass

def test_known_in_another_version():
    trt.log(trt.BROADCAST)

@pytest.fixture
def explosive():
    raise AssertionError("a fixture ran")

@pytest.mark.needs("llm-kv-events")
def test_needs(explosive):
    pass

@pytest.mark.needs("meduza")
def test_misspelt_need():
    pass

def test_unsupported():
    unsupported("no abort() here")

@pytest.mark.private_api
def test_private():
    trt.no_such_name

@pytest.mark.private_api
def test_private_with_a_bug_inside():
    trt.buggy()

@pytest.mark.private_api
def test_private_gives_none():
    trt.log("").tokens

def test_unwritable_cache():
    raise PermissionError(13, "Permission denied", "/cache/engines")

def test_cache_that_is_no_folder():
    from trtllm_gate.storage.cache import Entry
    Entry(pathlib.Path("/dev/null/cache"), {}).ensure(print)

def test_missing_file():
    open("/dev/null/model")

def test_rejected_call():
    trt.no_such_name

def test_runtimes_own_bug():
    trt.buggy()

def test_skip():
    pytest.skip("later")

def test_capfd_still_works(capfd):
    trt.log("hello")
    assert capfd.readouterr().err == "hello\\n"

def test_hostile_text():
    trt.log("\\x1b[31m<b>\\x00\\x07 ]]> https://me:pw@example.org " + os.environ["HF_TOKEN"])
    raise RuntimeError("\\x1b]0;title\\x07" + os.environ["HF_TOKEN"])

def test_notes(gate, record_output):
    gate.note_model("tiny", "d1")
    gate.note_build("llama", 2.0, cached=False)
    gate.note_build("whisper", 0.0, cached=True)
    record_output("tokens", [[1], [2]])
    assert gate.clean_env["PATH"].startswith(os.path.dirname(sys.executable))
    assert gate.run_dir.is_dir()
    with pytest.raises(ValueError, match="not JSON data"):
        record_output("bad", object())
"""
ISSUES = (
    issue("test_known", ["slice", "broadcast"], "a")
    + issue("test_known_but_diff*", "broadcast", "b")
    + issue("test_known_but_passes", "broadcast", "c")
    + issue("test_known_in_another_version", "broadcast", "d", "<1.0.0rc1")
)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return Suite(tmp_path_factory.mktemp("outcomes"), TESTS, issues=ISSUES)


@pytest.fixture(scope="module")
def run(suite):
    return suite.run(
        "-v", "--assert=rewrite", f"--junitxml={suite.base}/run/junit.xml", HF_TOKEN=SECRET
    )


@pytest.mark.parametrize(
    ("test", "outcome", "signature"),
    [
        ("first_user", "passed", ""),
        ("error_in_an_older_childs_log", "failed", "broadcast"),
        ("clean_afterwards", "passed", ""),
        ("buffered_native_error", "failed", "kv-leaf"),
        ("error_in_a_thread", "failed", "unschedulable"),
        ("cause_outranks_consequence", "failed", "broadcast"),
        ("chained_exception", "failed", "slice"),
        ("source_is_not_scanned", "failed", "wrong-token"),
        ("error_then_skip", "failed", "broadcast"),
        ("needs", "unsupported", ""),
        ("misspelt_need", "failed", "ValueError"),
        ("unsupported", "unsupported", ""),
        ("private", "not-applicable", ""),
        ("private_with_a_bug_inside", "failed", "AttributeError"),
        ("private_gives_none", "failed", "AttributeError"),
        ("unwritable_cache", "failed", "no-permission"),
        ("cache_that_is_no_folder", "failed", "no-permission"),
        ("missing_file", "failed", "NotADirectoryError"),
        ("rejected_call", "failed", "api-mismatch"),
        ("runtimes_own_bug", "failed", "AttributeError"),
        ("skip", "skipped", ""),
        ("capfd_still_works", "passed", ""),
        ("notes", "passed", ""),
    ],
)
def test_outcome(run, test, outcome, signature):
    assert run.says(f"test_{test}") == (outcome, signature)


def test_a_known_issue_needs_its_test_signature_and_version(run):
    known = {test.split("::")[1] for test, at in run.record.decisive().items() if at.known_issue}
    assert known == {"test_known"}
    assert "1 xfailed" in run.output


def test_unsupported_says_why(run):
    assert run["test_needs"].capability == "llm-kv-events"
    assert run["test_unsupported"].message == "no abort() here"
    assert "Did you mean 'medusa'" in run["test_misspelt_need"].message


def test_a_log_holds_its_own_test_alone(run):
    assert run.log("test_first_user") == "Invalid input shape\n"
    assert run["test_clean_afterwards"].log == ""


def test_the_summary(run):
    assert "runtime: TensorRT-LLM 1.0.0 on Fake L4\n" in run.output
    assert "known broken: Feature a" in run.output
    assert "known issue not seen: Feature c" in run.output
    assert "Feature d" not in run.output
    assert "engine builds: 1 (1 more from the cache); runtime starts: 2" in run.output


def test_notes_reach_the_record(run):
    assert run.record.models == {"tiny": "d1"}
    assert run["test_notes"].outputs == {"tokens": [[1], [2]]}
    assert run.record.selection == []


def test_secrets_and_control_characters_are_kept_out(run):
    texts = [path.read_text() for path in run.folder.rglob("*") if path.is_file()]
    assert "<b>?? ]]> https://***@example.org ***" in run.log("test_hostile_text")
    assert not [text for text in (run.output, *texts) if SECRET in text or "\x1b" in text]
    assert ElementTree.parse(run.folder / "junit.xml").find(".//failure") is not None


@pytest.mark.parametrize(("simulator", "status"), [("stock", 0), ("healthy", 1)])
def test_known_issues_apply_to_a_simulator_only_with_stock(tmp_path, simulator, status):
    suite = Suite(tmp_path, "def test_known(): trt.log(trt.BROADCAST)", issues=ISSUES)
    run = suite.run("-n0", FAKE_SIMULATOR=simulator, FAKE_GPU="cpu")
    assert run.status == status
    assert run.record.runtime.simulated
    assert "SIMULATED" in run.output
