"""What `check` writes for two saved runs, read back with parsers."""

import json
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rig.records import PASSED, RUNTIME, failed, lacks, run_of
from rig.reports import TABLE, Page, as_seen, from_markdown

from trtllm_gate.records.run import Issue, Problem
from trtllm_gate.reports.markdown import prose
from trtllm_gate.util.redact import secrets

BROADCAST = "[ERROR] Broadcast has incompatible dimensions: 2 != 128 && 2 != 1 && 128 != 1."
MARKUP = (
    "</pre><u x='\"'>&amp; ``` ` | [a](b) ![c](d) **e** ]]> $(f) \\\n# g\n::error::h\x1b[2J\x00é"
)


def test_the_first_screen_says_what_breaks_and_why(check):
    simulated, tests = replace(RUNTIME, simulated=True), [TABLE.format(n) for n in (1, 2, 4)]
    old = dict.fromkeys(tests, PASSED)
    new = old | dict.fromkeys(tests[1:], failed("broadcast", "refused", log="a.log"))
    status, texts = check(
        run_of(old, simulated), run_of(new, simulated), "noise\n" * 99 + BROADCAST
    )
    assert status == 1
    for text in as_seen(texts):
        first = " ".join(text.split())[:1200]
        for words in (
            "BLOCKED",
            "SIMULATED",
            "Medusa with a prompt table at batch > 1",
            "at batch 1",
        ):
            assert words in first
        assert "task id" in text
        assert "fails at batch 2, 4; passes at batch 1" in text
        assert "issues/3137" in text
    assert all(BROADCAST in text for text in as_seen(texts)[:3])
    suite = ElementTree.fromstring(texts["junit.xml"])[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "3", "0"]


def run_with(text, attempt):
    tests = {
        f"tests/a{text}/test_b.py::test_c[{text}-batch2]": attempt,
        "tests/z/test_b.py::test_d": replace(
            PASSED, outputs={"o": {"tokens": [len(attempt.log)], "text": text, "clip": text}}
        ),
    }
    issues = [Issue(text, text, f"javascript:{text}", text, [])]
    runtime = replace(RUNTIME, gpu=text, versions={"driver": text + attempt.log})
    return run_of(tests, runtime, known_issues=issues, target=text, selection=[text])


def test_text_stays_text(check):
    def reports(text):
        failure = failed(text, text, log="a.log")
        return check(run_with(text, PASSED), run_with(text, failure), text)[1]

    plain, texts = reports("x"), reports(MARKUP.replace("/", "\\"))
    page = Page(texts["report.html"])
    assert page.tags == Page(plain["report.html"]).tags
    assert all(link.startswith("#") for link in page.links)
    blocks = [[t for t in from_markdown(each).tags if t != "code"] for each in (plain, texts)]
    assert blocks[0] == blocks[1]
    assert all("<u x=" in text and "\x1b" not in text for text in as_seen(texts))
    assert not [line for line in texts["terminal"].splitlines() if line.lstrip().startswith("::")]


def test_the_printed_command_names_the_test(check):
    test = "tests/a/test_b.py::test_c[it's  $(x) `y`; é]"
    _, texts = check(run_of({test: PASSED}), run_of({test: failed()}))
    for text in as_seen(texts):
        command = text[text.index("trtllm-gate run") :].splitlines()[0]
        assert shlex.split(command)[-1] == test


def test_secrets_and_other_files_stay_out(check, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hunter2&hunter2")
    monkeypatch.setattr("trtllm_gate.reports.text._secrets", secrets)  # not the cached ones
    (tmp_path / "private").write_text("hunter2")
    leak = "hunter2&hunter2 https://me:hunter2@index.invalid/"
    new = {
        TABLE.format(1): failed(message=leak, log="a.log"),
        TABLE.format(2): failed(log="../private"),
    }
    _, texts = check(run_of(dict.fromkeys(new, PASSED)), run_of(new), leak)
    assert [name for name, text in texts.items() if "hunter2" in text] == []


def test_changed_transcripts_and_drivers_are_shown(check):
    def speech(driver, token, text):
        output = {"tokens": [1, token], "margins": [0, token / 100], "text": text, "clip": "a.wav"}
        attempt = replace(PASSED, outputs={"greedy-0": output})
        return run_of({"tests/a/b": attempt}, replace(RUNTIME, versions={"driver": driver}))

    status, texts = check(speech("550.1", 0, "the cat sat"), speech("570.2", 2, "the cap sat"))
    assert status == 0
    for text in as_seen(texts):
        for words in (
            "a.wav",
            "the cat sat",
            "the cap sat",
            "margin 0.02",
            "drivers differ: 550.1",
        ):
            assert words in text
    assert "the <mark>cap</mark> sat" in texts["report.html"]
    assert json.loads(texts["verdict.json"])["drift"][0]["position"] == 1


@pytest.mark.parametrize(("kind", "expected"), [("install-failed", 3), ("import-failed", 1)])
def test_a_candidate_that_never_ran_is_explained(check, kind, expected):
    broken = run_of({}, None, problems=[Problem(kind, "long story\n" * 40 + "the cause", kind)])
    status, texts = check(run_of({"tests/a/b": PASSED}), broken)
    assert status == expected
    assert all("the cause" in text for text in as_seen(texts))


def test_a_lost_capability_is_named_once_with_the_way_to_accept_it(check):
    tests = [TABLE.format(n) for n in range(3)]
    gone = run_of(dict.fromkeys(tests, lacks("medusa")), replace(RUNTIME, capabilities=frozenset()))
    status, texts = check(run_of(dict.fromkeys(tests, PASSED)), gone)
    assert status == 1
    # JUnit has it in the summary, and as a failing case.
    assert [text.count("Medusa: gone; Eagle3") for text in as_seen(texts)] == [1, 1, 2, 1]
    assert all('accept = ["medusa"]' in text for text in as_seen(texts))
    document = json.loads(texts["verdict.json"])
    assert [change["test"] for change in document["changes"]] == ["tests/medusa"]
    assert document["lost"][0]["tests"] == tests


def test_markdown_fits_a_comment(check):
    new = {TABLE.format(n): failed(f"kind-{n}", "x" * 999) for n in range(100)}
    text = check(run_of(dict.fromkeys(new, PASSED)), run_of(new))[1]["report.md"]
    assert len(text) < 65_536
    assert text.endswith("The rest is in `report.html`.\n")


def test_a_log_cannot_give_ci_a_command(check):
    failure = failed(message="##[error]a ##vso[task.complete]b ::error::c")
    _, texts = check(run_of({TABLE.format(1): PASSED}), run_of({TABLE.format(1): failure}))
    assert "task.complete" in texts["terminal"]
    assert not [word for word in ("##[", "##vso[", "::error") if word in texts["terminal"]]


@pytest.mark.parametrize(
    "margin", [float("nan"), float("inf"), 10**400], ids=["nan", "inf", "huge"]
)
def test_a_margin_that_is_not_finite_is_left_out(check, margin):
    outputs = ({"o": {"tokens": [token], "margins": [margin]}} for token in (1, 2))
    runs = (run_of({TABLE.format(1): replace(PASSED, outputs=each)}) for each in outputs)
    document = json.loads(check(*runs)[1]["verdict.json"], parse_constant=pytest.fail)
    assert document["drift"][0]["margin"] is None


def test_code_in_advice_stays_one_span():
    html = MarkdownIt().render(prose("Run `trtllm-build --a b` (or `c d`), not a ` alone."))
    assert html == (
        "<p>Run <code>trtllm-build --a b</code> (or <code>c d</code>),"
        " not a <code>`</code> alone.</p>\n"
    )


def test_an_area_that_is_lost_whole_takes_one_line(check):
    kept = {f"tests/kv_cache/test_a.py::test_a[{n}]": PASSED for n in range(20)}
    lost = [TABLE.format(n) for n in range(30)]
    new = kept | dict.fromkeys(lost, lacks("medusa"))
    html = check(run_of(kept | dict.fromkeys(lost, PASSED)), run_of(new))[1]["report.html"]
    assert "30 tests no longer supported: executor" in html
    assert "medusa_table" not in html
    assert (html.count('<table class="matrix'), html.count('title="passed, then passed"')) == (
        3,
        20,
    )
