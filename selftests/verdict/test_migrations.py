from dataclasses import replace
from datetime import date

import pytest
from rig.records import NOT_TESTABLE, PASSED, RUNTIME, failed, lacks, run_of, said

from trtllm_gate.verdict.judge import judge
from trtllm_gate.verdict.policy import Policy, Waiver

NO_ENGINES = replace(RUNTIME, capabilities=frozenset({"llm-pytorch", "llm-whisper", "ngram"}))
ACCEPT = Policy(accept=("executor", "medusa", "prompt-table", "llm-tensorrt"))
LOST = {
    "tests/whisper/test_batches.py::test_a[batch1]": "trtllm-build",
    "tests/whisper/test_batches.py::test_a[batch2]": "trtllm-build",
    "tests/executor/test_random_workload.py::test_whisper[float16]": "trtllm-build",
    "tests/medusa/test_executor.py::test_a[medusa]": "medusa",
    "tests/medusa/test_executor.py::test_a[llama_table]": "prompt-table",
    "tests/kv_cache/test_pressure.py::test_a": "executor-kv-events",
    "tests/sampling/test_llm.py::test_a[tensorrt]": "llm-tensorrt",
}
WHISPER = [f"tests/whisper/test_llm.py::test_a[batch{n}]" for n in (1, 2)]
NGRAM = "tests/medusa/test_ngram.py::test_a"
IMAGES = "tests/models/test_images.py::test_a"
STEADY = {"tests/sampling/test_llm.py::test_a[pytorch]": PASSED, NGRAM: PASSED, IMAGES: PASSED}


def migrate(policy=None, whisper=(PASSED, PASSED), runtime=NO_ENGINES):
    successors = dict(zip(WHISPER, whisper, strict=False))
    old = dict.fromkeys(LOST, PASSED) | dict.fromkeys(successors, lacks("llm-whisper"))
    new = {test: lacks(capability) for test, capability in LOST.items()} | successors
    return judge(run_of(old | STEADY), run_of(new | STEADY, runtime), policy)


def test_each_loss_is_named_once():
    verdict = migrate()
    assert verdict.name == "blocked"
    assert [change.message for change in verdict.condensed if change.kind == "lost"] == [
        "Whisper via Executor: gone; Whisper via LLM API: 2 of 2 pass.",
        "Medusa: gone; Eagle3: not in this release; NGram passes.",
        "Prompt tables: gone; images on PyTorch: 1 of 1 pass.",
        "Text generation via Executor: gone; LLM API on PyTorch: 1 of 1 pass.",
        "LLM API on TensorRT: gone; LLM API on PyTorch: 1 of 1 pass.",
    ]
    assert {change.test for change in verdict.changes if change.kind == "lost"} == set(LOST)


def test_every_loss_must_be_accepted():
    assert (migrate(ACCEPT).name, migrate(ACCEPT).stale) == ("pass", [])
    for name in ACCEPT.accept:
        assert migrate(Policy(accept=tuple(set(ACCEPT.accept) - {name}))).name == "blocked"


@pytest.mark.parametrize(
    ("whisper", "effect", "words"),
    [
        ((PASSED, failed(known_issue="k")), "blocked", "1 of 2 pass, 1 failed"),
        ((PASSED, [failed(), PASSED]), "blocked", "1 of 2 pass, 1 failed"),
        ((PASSED, []), "inconclusive", "1 of 2 pass, 1 unknown"),
        ((), "inconclusive", "its tests did not run"),
        ((lacks(""), lacks("")), "inconclusive", "its tests did not run"),
    ],
)
def test_acceptance_needs_the_successor_to_pass(whisper, effect, words):
    verdict = migrate(ACCEPT, whisper)
    assert verdict.name == effect
    assert verdict.migrations[0].change.message.endswith(f"Whisper via LLM API: {words}.")


def test_a_successor_may_be_waived_but_not_wholly():
    policy = replace(ACCEPT, waivers=(Waiver("*", "wrong-token", "why", date.max),))
    assert migrate(policy, (PASSED, failed())).name == "pass"
    assert migrate(policy, (failed(), failed())).name == "inconclusive"


def test_a_successor_that_the_release_lacks_blocks():
    runtime = replace(NO_ENGINES, capabilities=NO_ENGINES.capabilities - {"llm-whisper"})
    assert migrate(ACCEPT, [lacks("llm-whisper")] * 2, runtime).name == "blocked"


def test_a_smaller_loss_is_not_taken_for_the_executors():
    test = "tests/kv_cache/test_pressure.py::test_a"
    runs = run_of({test: PASSED}), run_of({test: lacks("executor-kv-events")})
    verdict = judge(*runs, Policy(accept=("executor",)))
    assert said(verdict) == ("blocked", [("lost", "executor-kv-events")])
    assert "accepts the loss of executor," in verdict.stale[0]


@pytest.mark.parametrize(
    ("eagle3", "ngram", "name", "words"),
    [
        (PASSED, PASSED, "pass", "1 of 1 pass; NGram passes"),
        (failed(known_issue="k"), PASSED, "blocked", "0 of 1 pass, 1 failed; NGram passes"),
        (NOT_TESTABLE, PASSED, "pass", "not testable on this target; NGram passes"),
        (NOT_TESTABLE, NOT_TESTABLE, "inconclusive", "NGram: not testable on this target"),
    ],
)
def test_medusa_moves_to_eagle3_or_else_to_ngram(eagle3, ngram, name, words):
    runtime = replace(NO_ENGINES, capabilities=NO_ENGINES.capabilities | {"eagle3"})
    medusa = "tests/medusa/test_executor.py::test_a"
    both = STEADY | {"tests/medusa/test_eagle3.py::test_a": eagle3, NGRAM: ngram}
    runs = run_of(both | {medusa: PASSED}), run_of(both | {medusa: lacks("medusa")}, runtime)
    verdict = judge(*runs, Policy(accept=("medusa",)))
    message = verdict.migrations[0].change.message
    assert verdict.name == name
    assert message.startswith("Medusa: gone; Eagle3: ")
    assert message.endswith(f"{words}.")


@pytest.mark.parametrize(
    ("images", "name", "words"),
    [
        ({IMAGES: PASSED}, "pass", "1 of 1 pass"),
        ({IMAGES: failed(known_issue="k")}, "blocked", "0 of 1 pass, 1 failed"),
        ({IMAGES: NOT_TESTABLE}, "inconclusive", "not testable on this target"),
        ({}, "inconclusive", "its tests did not run"),
    ],
)
def test_prompt_tables_move_to_images_on_pytorch(images, name, words):
    tables, others = "tests/medusa/test_executor.py::test_a[llama_table]", {NGRAM: PASSED} | images
    old = run_of(others | {tables: PASSED})
    new = run_of(others | {tables: lacks("prompt-table")}, NO_ENGINES)
    verdict = judge(old, new, Policy(accept=("prompt-table",)))
    assert verdict.name == name
    assert verdict.migrations[0].change.message.endswith(f"images on PyTorch: {words}.")
