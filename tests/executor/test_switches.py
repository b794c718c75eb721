"""Every switch of the release, flipped in turn. It may be refused, but must not give wrong answers.

The switches are read from the release's own argument classes, so a new one is tested as it is.
"""

from dataclasses import replace

import pytest

from fixtures.setups.draft_limits import ngram_until_it_does_not_pay
from fixtures.setups.other_paths import OTHER_PATHS
from fixtures.setups.switches import SWITCHED, switches_with_no_test
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.checks.refusals import assert_refused_alone
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.compat import has_known_issue
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.testkit.setups import on, setup_of


def mixed_workload(model):
    """More prompt tokens than a step takes, a shared prefix, a stream and samples."""
    shared = prompt(model, 70, seed=70)
    return [
        Request(shared + prompt(model, 30, seed=71), 6),
        Request(shared + prompt(model, 5, seed=72), 12, streaming=True),
        Request(prompt(model, 3, seed=73), 9, sampling={"top_k": 4, "temperature": 2.0}),
        Request(prompt(model, 40, seed=74), 4, sampling={"top_p": 0.5}),
        Request(prompt(model, 33, seed=75), 1),
    ]


def assert_right_or_refused(client, oracle, replies):
    for reply in replies:
        with go_on():
            if reply.is_refusal:
                assert_refused_alone(client, reply)
            else:
                oracle.unrecorded().assert_answers([reply.request], [reply])


@on(*SWITCHED, *OTHER_PATHS, ngram_until_it_does_not_pay)
def test_a_mixed_workload(refusable_start, client, oracle, request):
    """The second round reuses the first one's blocks, and asks for log probabilities."""
    plain = mixed_workload(oracle.model)
    replies = client.generate(plain)
    assert_happened(not all(reply.is_refusal for reply in replies), "some request is served")
    assert_right_or_refused(client, oracle, replies)

    # They would end Eagle3's runtime, whatever the switch. tests/medusa shows that.
    needs = setup_of(request.node).needs
    is_eagle3 = "eagle3" in needs and "eagle3-two-models" not in needs
    scores = not (is_eagle3 and has_known_issue("eagle3-values-fail-the-batch"))
    again = [replace(each, log_probs=scores and not each.sampling) for each in plain]
    assert_right_or_refused(client, oracle, client.generate(again))


@pytest.mark.extended
@pytest.mark.needs("llm-pytorch", "tokenizer")
def test_every_switch_has_a_test():
    """It names those that need more than one GPU and a tiny Llama among what was not tested."""
    assert SWITCHED
    if others := switches_with_no_test():
        not_testable(f"switches with no test: {', '.join(others)}")
