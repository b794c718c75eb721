import pytest

from trtllm_gate.plugin.worker.soak import SHORT_ROUNDS
from trtllm_gate.testkit.scenarios.workload import (
    from_text,
    random_workload,
    reduced,
    situations,
    to_text,
)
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


def test_the_default_seeds_reach_every_situation():
    counts = situations([spec for seed in range(SHORT_ROUNDS) for spec in random_workload(seed)])
    assert [name for name, count in counts.items() if not count] == []


def test_every_request_is_a_valid_one():
    for spec in (spec for seed in range(200) for spec in random_workload(seed)):
        assert spec.prompt_length > 0 < spec.max_tokens
        assert spec.prompt_length + spec.max_tokens <= 200  # Medusa's engines take little more


def test_a_workload_that_an_earlier_version_printed_still_replays():
    (spec,) = from_text('[{"shared":31,"own":9,"max_tokens":20,"cancelled":true}]')
    assert (spec.prompt_length, spec.cancelled, spec.cancel_after) == (40, True, -1)
