"""Run records made by hand."""

from dataclasses import replace

from trtllm_gate.records.run import Attempt, Outcome, Result, Run, Runtime

ENGINES = {"executor", "trtllm-build", "medusa", "prompt-table", "llm-tensorrt", "llm-pytorch"}
RUNTIME = Runtime("1.0.0", False, "build", "L4", frozenset(ENGINES))
PASSED = Attempt(Outcome.PASSED)
NOT_TESTABLE = Attempt(
    Outcome.NOT_APPLICABLE, "not-testable", "the C++ Executor (native code)", capability="executor"
)


def failed(signature="wrong-token", message="", **fields):
    return Attempt(Outcome.FAILED, signature, message, **fields)


def lacks(capability):
    return Attempt(Outcome.UNSUPPORTED, capability=capability)


def run_of(tests, runtime=RUNTIME, **fields):
    """`tests` maps each id to an attempt, or to a list of them."""
    results = {
        test: Result(test.split("/")[1], attempts if isinstance(attempts, list) else [attempts])
        for test, attempts in tests.items()
    }
    return replace(Run("installed", "suite", True, runtime, results), **fields)


def said(verdict):
    return verdict.name, [(change.kind.value, change.signature) for change in verdict.changes]
