"""Every sampling option has its effect, or is refused.

The table of options is in testkit/scenarios/sampling_options.py.
https://github.com/NVIDIA/TensorRT-LLM/issues/9442
"""

from dataclasses import replace

import pytest
import tensorrt_llm
import tensorrt_llm.bindings.executor as trtllm

from fixtures.setups.executor import llama
from fixtures.setups.llm import defaults, pytorch, tensorrt
from trtllm_gate.testkit.checks.judging import judging_all, renaming
from trtllm_gate.testkit.checks.options import assert_finish_fits, chance_without
from trtllm_gate.testkit.checks.outputs import assert_outputs
from trtllm_gate.testkit.checks.refusals import assert_refused_alone, end_if_refused
from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.oracles.text import NARROWING
from trtllm_gate.testkit.outcomes import not_testable
from trtllm_gate.testkit.scenarios.effects import (
    assert_effect,
    assert_obeyed,
    require_fields,
    scored,
)
from trtllm_gate.testkit.scenarios.features import require_sampling
from trtllm_gate.testkit.scenarios.sampling_options import OPTIONS, covered_fields
from trtllm_gate.testkit.scenarios.values import HOT
from trtllm_gate.testkit.setups import on

OUT_OF_RANGE = [
    ("top_k", -1),
    ("top_p", 1.5),
    ("temperature", -1.0),
    ("repetition_penalty", 0.0),
    ("min_tokens", -1),
    ("top_p", float("nan")),
    ("temperature", float("nan")),
]


def each_of(options):
    return pytest.mark.parametrize("option", options.values(), ids=options)


def assert_works_alone(client, oracle, option, n):
    case = option.case(oracle, variant=0)
    case = replace(case, request=replace(case.request, n=n))
    require_fields(client, *case.request.sampling)
    reply = client.ask(case.request)
    end_if_refused(client, reply, *option.fields)
    with judging_all() as check:
        with check():
            assert_effect(oracle, case, reply)
            assert_the_option_mattered(oracle, case, reply)
        if n == 1:
            assert_finish_fits(case.request, assert_outputs(reply)[0])
    if case.without.sampling.keys() & set(NARROWING):
        require_sampling(client, oracle.model)


def assert_the_option_mattered(oracle, case, reply):
    for tokens, logits in scored(oracle, case.request, reply):
        chance = chance_without(case.request, case.without, tokens, logits, oracle.tolerance)
        assert_happened(chance < 0.01, "the output would have been another without the option")


@each_of(OPTIONS)
@on(llama, tensorrt, pytorch, defaults)
def test_alone(client, oracle, option):
    assert_works_alone(client, oracle, option, n=1)


@each_of(OPTIONS)
@on(llama, tensorrt, pytorch)
@pytest.mark.usefixtures("allow_greedy_n")
def test_in_every_child(client, oracle, option):
    assert_works_alone(client, oracle, option, n=3)


@each_of({name: option for name, option in OPTIONS.items() if not option.on_another})
@on(llama, tensorrt, pytorch)
def test_among_others(client, oracle, option):
    """First every slot holds the option. Then come requests with it, with another value, and with
    none, and short ones that make the batch drain unevenly.
    """
    cases = [option.case(oracle, variant) for variant in (0, 1)]
    require_fields(client, *cases[0].request.sampling)
    fillers = [
        replace(cases[0].request, prompt=[5 + slot], max_tokens=1 + slot % 2)
        for slot in range(client.max_batch_size)
    ]
    hot = {"sampling": HOT, "end_id": cases[0].without.end_id}  # 0.16's min_tokens needs one
    short = [Request(prompt(oracle.model, 7, size), size, **hot) for size in (3, 6)]
    others = [*short, *(case.without for case in cases)]
    crowd = [others[0], cases[0].request, others[1], others[2], cases[1].request, others[3]]
    *filled, a, first, b, c, second, d = client.generate(fillers + crowd)
    end_if_refused(client, first, *option.fields)
    for reply in filled:
        assert_outputs(reply)
    with judging_all() as check:
        with check(), renaming("wrong-token", to="wrong-neighbour"):
            assert_obeyed(oracle, others, [a, b, c, d])
        for case, reply in zip(cases, (first, second), strict=True):
            with check():
                assert_effect(oracle, case, reply)


@on(llama, pytorch)
def test_a_value_out_of_range_is_refused_alone(client, oracle):
    """https://github.com/NVIDIA/TensorRT-LLM/issues/7692"""
    good = Request(prompt(oracle.model, 9, seed=13), 2)
    for field, value in OUT_OF_RANGE:
        assert_refused_alone(client, client.ask(replace(good, sampling={field: value})))
        assert_obeyed(oracle, [good], [client.ask(good)])


def test_every_field_has_a_test():
    """What this release has and no test sets is named in the verdict, under "Not tested"."""
    fields = {
        name
        for holder in (tensorrt_llm.SamplingParams, trtllm.SamplingConfig)
        for name in dir(holder)
        if not name.startswith("_") and not callable(getattr(holder, name))
    }
    assert {"max_tokens", "top_k"} <= fields, "the fields can no longer be listed in this way"
    if untested := sorted(fields - covered_fields()):
        not_testable(f"sampling fields with no test: {', '.join(untested)}")
