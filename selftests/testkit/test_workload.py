import pytest

from trtllm_gate.testkit.workload import from_text, random_workload, reduced, to_text
from trtllm_gate.util.errors import InputError


def test_a_seed_decides_the_workload_and_its_text_replays_it():
    assert random_workload(1) == random_workload(1) != random_workload(2)
    assert from_text(to_text(random_workload(1))) == random_workload(1)


def test_reduction_keeps_just_the_requests_that_matter():
    workload = random_workload(0)
    culprits = [workload[2], workload[11]]
    assert reduced(workload, lambda shorter: set(culprits) <= set(shorter)) == culprits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[{", "is JSON"),
        ("[]", "one or more objects"),
        ('[{}, {"topk": 2}]', "request 2 .* Did you mean 'top_k'"),
        ('[{"n": "2"}]', "'n' must be int"),
    ],
)
def test_a_bad_workload_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        from_text(text)
