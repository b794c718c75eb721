"""What every report leads with: the table, each cause with its remedy, and what is mended."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks, run_of
from rig.reports import as_seen

from trtllm_gate.records.run import Attempt, Failure, Issue, Outcome, Service
from trtllm_gate.reports import single_run
from trtllm_gate.storage.suite import suite_issues

RC3 = replace(RUNTIME, version="1.3.0rc3")
MIN_P = "tests/sampling/test_options.py::test_alone[defaults-min_p]"


def name(area, number=0, function="it"):
    return f"tests/{area}/test_a.py::test_{function}[{number}]"


def known(issue, **fields):
    return failed(suite_issues()[issue].signatures[0], known_issue=issue, **fields)


def upgrade(tests, runtime=RC3):
    """`tests` maps each id to its attempts on both sides."""
    runs = []
    for side, its in enumerate((RUNTIME, runtime)):
        run = run_of({test: each[side] for test, each in tests.items()}, its)
        ids = {at.known_issue for result in run.tests.values() for at in result.attempts} - {""}
        run.known_issues = [suite_issues()[it].as_recorded(its.version, tests) for it in ids]
        runs.append(run)
    return runs


def in_order(text, *phrases):
    places = [text.index(phrase) for phrase in phrases]
    return places == sorted(places)


def test_causes_with_one_remedy_stand_together_and_the_gravest_first(check):
    issues = "best-of-score", "serve-ignored-fields", "ignored-options", "serve-n-above-batch-size"
    tests = {name("serve", number): (PASSED, known(it)) for number, it in enumerate(issues)}
    tests[name("serve", 9)] = PASSED, replace(known("ignored-options"), signature="seed")
    texts = check(*upgrade(tests))[1]
    titles = [suite_issues()[it].feature for it in reversed(issues)]
    assert all(in_order(text, *titles) for text in as_seen(texts))
    assert "Blocks the upgrade (4 causes, 5 tests)" in texts["terminal"]
    assert texts["terminal"].count(suite_issues()["ignored-options"].remedy) == 1


def test_the_advice_is_the_candidates(check):
    """The baseline's issue lists this test too, with a keyword that the candidate refuses."""
    for text in as_seen(check(*upgrade({MIN_P: (PASSED, known("ignored-options"))}))[1]):
        assert "sampler_type" in text
        assert "enable_trtllm_sampler" not in text


@pytest.mark.parametrize(("version", "presumed"), [("1.3.0rc3", False), ("1.3.0rc7", True)])
def test_every_report_says_whether_an_issue_is_presumed(check, version, presumed):
    runs = upgrade({MIN_P: (PASSED, known("ignored-options"))}, replace(RC3, version=version))
    texts = [*as_seen(check(*runs)[1]), single_run.render(runs[1], Path())]
    assert ["presumed in this release, seen in" in text for text in texts] == [presumed] * 5


@pytest.mark.parametrize("causes", [12, 40, 400])
def test_the_terminal_fits_one_screen_and_the_reports_drop_nothing(check, causes):
    tests = {
        name(f"area{number % 45}", number, "é" * 200): (PASSED, failed(f"s{number}", "字" * 900))
        for number in range(causes)
    }
    tests[name("last")] = PASSED, Attempt(Outcome.CRASHED, "segfault", "it died")
    tests |= {name("fixed", n, f"f{n}"): (failed(), PASSED) for n in range(causes)}
    texts = check(*upgrade(tests))[1]
    screen = texts["terminal"]
    assert len(screen.splitlines()) <= 60
    assert len(screen.encode()) <= 6000
    assert in_order(
        screen, "BLOCKED", "it died", "more\n\nThe upgrade mends", "Not tested: several GPUs"
    )
    assert all(test in texts["report.html"] for test in tests)
    assert len(json.loads(texts["verdict.json"])["changes"]) == len(tests)


def test_the_table_counts_each_test_once(check):
    pairs = [
        (PASSED, failed()),
        *[(failed(), PASSED)] * 2,
        *[(NOT_TESTABLE, NOT_TESTABLE), (failed(), failed()), (PASSED, [])],
        *[(known("lora-drafts"),) * 2] * 4,
        *[(PASSED, PASSED)] * 5,
        (lacks("lora"), lacks("lora")),
    ]
    tests = {name("lora", number): pair for number, pair in enumerate(pairs)}
    texts = check(*upgrade(tests | {name("whisper"): (NOT_TESTABLE, NOT_TESTABLE)}))[1]
    rows = re.findall(r"^(?:lora|whisper) .*", texts["terminal"], re.MULTILINE)
    assert [" ".join(row.split()) for row in rows] == [
        "lora 1 2 3 4 5 blocked",
        "whisper - - 1 - - unproven",
    ]
    assert "| lora | 1 | 2 | 3 | 4 | 5 | blocked |" in texts["report.md"]
    assert "Not tested: 1 test broken on both sides" in texts["terminal"]


def test_what_is_mended_is_said_in_words(check):
    refuses = Attempt(Outcome.UNSUPPORTED, "refused", "this release's server refuses n > 1: 400")
    tests = {
        name("serve"): (refuses, PASSED),
        name("lora"): (known("lora-cuda-graphs"), PASSED),
        name("sampling", 1): (known("default-sampler"), PASSED),
        name("sampling", 2): (known("default-sampler"), known("default-sampler")),
        name("sampling", 3): ([known("stream-overtakes"), PASSED], PASSED),
    }
    for text in as_seen(check(*upgrade(tests))[1]):
        assert "n > 1 now works on the server" in text
        assert "LoRA with CUDA graphs, which are on by default" in text
        assert "default sampler (in part)" in text
    assert "Streaming with n" not in check(*upgrade(tests))[1]["terminal"]


def test_the_printed_waivers_give_a_pass(check, tmp_path):
    two = replace(known("best-of-score"), also=[Failure("wrong-usage")])
    tests = {name("serve", n, f"f{n % 2}"): (PASSED, failed('a "b"')) for n in range(8)}
    tests |= {name("text"): (PASSED, two), name("text", 1): (PASSED, lacks(""))}
    runs = upgrade(tests | {name(area, 99): (PASSED, PASSED) for area in ("serve", "text")})
    status, texts = check(*runs)
    waivers = re.findall(r"```\n(\[\[waiver.*?)```", texts["report.md"], re.DOTALL)
    assert (status, len(waivers)) == (1, 4)
    assert 'issue = "best-of-score"' in "".join(waivers)
    (tmp_path / "trtllm-gate.toml").write_text("\n".join(waivers))
    status, texts = check(*runs)
    assert status == 0
    assert "stale" not in texts["terminal"]


def test_a_rerun_shows_a_known_or_rare_failure(check):
    text = check(*upgrade({MIN_P: (PASSED, [known("ignored-options"), PASSED])}))[1]["terminal"]
    command = shlex.split(re.search("rerun: (.*)", text)[1])
    assert command[-5:] == ["--repeat", "5", "--", "--runxfail", MIN_P]


@pytest.mark.parametrize(("side", "who"), [(0, "The baseline"), (1, "The candidate")])
def test_a_runtime_that_cannot_start_shows_its_error_once(check, side, who):
    tests = [name("serve", number) for number in range(30)]
    runs = [run_of(dict.fromkeys(tests, PASSED) | {name("text"): PASSED}) for _ in "ab"]
    for number, test in enumerate(tests):
        signature = "event-loop" if number < 2 else "not-started"
        attempt = failed(signature, f"no luck at port 80{number % 2}", in_start=number < 2)
        runs[side].tests[test].attempts = [attempt]
        for run in runs:
            run.tests[test].setup, run.tests[test].own_input = "server/options", True
    status, texts = check(*runs)
    assert status == (3, 1)[side]
    assert all(f"{who} cannot start server/options" in text for text in as_seen(texts))
    assert texts["terminal"].count("no luck") == 1
    assert single_run.render(runs[side], Path()).count("no luck") == 1


def test_the_first_line_names_what_is_relied_on_and_unproven(check, tmp_path):
    (tmp_path / "trtllm-gate.toml").write_text('areas = ["whisper"]')
    run = run_of({name("whisper"): PASSED, name("whisper", 1): NOT_TESTABLE})
    status, texts = check(run, run)
    assert status == 0
    assert "unproven: Whisper on the C++ Executor" in texts["terminal"].splitlines()[0]


def test_a_service_comes_first_with_what_is_already_broken_and_what_was_changed(check):
    tests = {name("lora"): (PASSED, failed()), name("serve"): (PASSED, PASSED)}
    runs = upgrade(tests | {name("serve", 1): (known("streamed-stop-string"),) * 2})
    for run, changed in zip(runs, (["batch 4"], ["batch 4", "a tiny model"]), strict=True):
        run.services = {"chat": Service("trtllm-serve m", changed)}
        for number in (0, 1):
            run.tests[name("serve", number)].service = "chat"
    for text in as_seen(check(*runs)[1]):
        assert in_order(text, "service chat", "Already broken", "A stop string", "Blocks the")
        assert in_order(text, "the gate changed", "batch 4", "a tiny model (candidate)")


def test_an_issue_of_another_list_keeps_its_name(check):
    issue = Issue("ours", "Our own feature", "", "report", [name("own")])
    new = run_of({name("own"): failed(known_issue="ours")}, known_issues=[issue])
    texts = check(run_of({name("own"): PASSED}), new)[1]
    assert all("Our own feature" in text for text in as_seen(texts))
    assert 'signature = "wrong-token"' in texts["terminal"]  # a policy can name only our ids


def test_each_area_without_a_pass_is_named(check):
    run = run_of({name(area): known("lora-drafts") for area in ("lora", "text")})
    for text in as_seen(check(run, run)[1]):
        assert in_order(text, "tests/lora: neither side passed", "tests/text: neither side passed")


def test_a_pass_says_at_once_that_unlisted_failures_were_let_through(check):
    run = run_of({name("lora"): failed(), name("lora", 1): PASSED})
    first_line = check(run, run)[1]["terminal"].splitlines()[0]
    assert in_order(first_line, "PASS", "1 test broken on both sides")


def test_each_lost_feature_is_a_cause_of_its_own(check):
    reasons = ["this release refuses n: a", "this release refuses n: b", "this release has no Phi3"]
    gone = (Attempt(Outcome.UNSUPPORTED, message=reason) for reason in reasons)
    tests = {name("serve", number): (PASSED, it) for number, it in enumerate(gone)}
    assert "(2 causes, 3 tests)" in check(*upgrade(tests))[1]["terminal"]
