"""Each release makes the tests of switches from its own arguments, so two runs' tests differ."""

import pytest
from rig.records import PASSED, failed, run_of

from trtllm_gate.records.run import SWITCH_CASE
from trtllm_gate.verdict.judge import judge

OTHER = "tests/executor/test_a.py::test_a"
SWITCH = f"tests/executor/test_switches.py::test_a_mixed_workload[{SWITCH_CASE}fast-True]"


@pytest.mark.parametrize(
    ("old", "new", "name", "kinds"),
    [
        (None, PASSED, "pass", ["fixed"]),
        (None, failed("wrong-token"), "pass", ["new-failing"]),
        (PASSED, None, "pass", ["not-applicable"]),
        (PASSED, failed("wrong-token"), "blocked", ["regression"]),
    ],
    ids=["new", "new-and-broken", "gone", "broken"],
)
def test_only_a_switch_that_both_have_can_block(old, new, name, kinds):
    sides = (run_of({OTHER: PASSED} | ({SWITCH: it} if it else {})) for it in (old, new))
    verdict = judge(*sides)
    assert (verdict.name, [change.kind.value for change in verdict.changes]) == (name, kinds)


def test_a_switch_that_was_deselected_is_not_taken_for_gone():
    baseline = run_of({OTHER: PASSED, SWITCH: PASSED})
    assert judge(baseline, run_of({OTHER: PASSED}, left_out=[SWITCH])).name == "inconclusive"
