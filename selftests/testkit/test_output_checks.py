"""Each checker passes what is right, and names what is wrong."""

from dataclasses import replace

import numpy as np
import pytest

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks import outputs, scenario, tokens
from trtllm_gate.testkit.clients.exchange import REFUSAL, kind_of_error
from trtllm_gate.testkit.clients.reply import Output, Reply

ends = outputs.assert_ends_properly
LOGITS = np.log([[0.5, 0.3, 0.15, 0.05], [0.05, 0.46, 0.44, 0.05]])
WIDE = np.arange(24.0).reshape(2, 12)
IDLE = scenario.Step(0, 0, 0, 0, 0, 8, 8, 0, 0, 0, 32)
BUSY = replace(IDLE, starting=1, used_blocks=1, free_blocks=7)


def reply(*indices):
    return Reply([Output(index, [index, 9]) for index in indices])


def drafts(length, steps):
    return scenario.assert_drafts_accepted_and_rejected([Output(0, [1] * length, steps=steps)], 4)


def sampled(chosen, **sampling):
    return tokens.assert_sampled(chosen, LOGITS, 0.1, **sampling)


def close(values):
    return tokens.assert_close("logits", values, [1.0, 2.0, 3.0], 0.1)


def of_a_beam(values):
    return tokens.assert_beam_logits(values, WIDE, 0.1)


# A signature, a check, what passes it, and what fails it.
CASES = [
    ("wrong-logits", of_a_beam, WIDE - [[0], [30]], WIDE[:, ::-1]),
    ("wrong-logits", of_a_beam, np.where(WIDE % 12 < 2, -np.inf, WIDE), WIDE - np.inf),
    ("missing-logits", of_a_beam, WIDE, None),
    ("output-count", lambda r: outputs.assert_outputs(r, 2), reply(1, 0), reply(0)),
    ("output-count", lambda r: outputs.assert_outputs(r, 2), reply(0, 1), reply(0, 0)),
    ("output-count", lambda r: outputs.assert_outputs(r, 2), reply(0, 1), reply(0, 1, 2)),
    ("response-error", outputs.assert_outputs, reply(0), Reply(error="")),
    ("output-length", lambda n: outputs.assert_complete(reply(0), n), 2, 3),
    ("not-refused", outputs.assert_refused, Reply(error="too long"), reply(0)),
    ("same-samples", outputs.assert_all_different, reply(0, 1).outputs, reply(0, 0).outputs),
    ("wrong-token", lambda t: outputs.assert_tokens(Output(0, t), [1, 2]), [1, 2], [1, 3]),
    (
        "wrong-stop-at-first-token",
        lambda t: outputs.assert_tokens(Output(0, t), [1, 2]),
        [1, 2],
        [1],
    ),
    ("wrong-token", lambda t: outputs.assert_stops_at(Output(0, t), [1], [2]), [1, 2], [3, 2, 3]),
    (
        "finish-reason",
        lambda f: outputs.assert_finish([Output(0, [], f)], "stop"),
        "stop",
        "length",
    ),
    ("no-finish-reason", lambda f: outputs.assert_finish([Output(0, [], f)], "stop"), "stop", None),
    ("stop", lambda t: outputs.assert_stops_at(Output(0, t), [1], [2]), [1, 2], [1, 2, 3]),
    ("stop", lambda t: ends(Output(0, t), 5, [[2]]), [1, 2], [2, 1]),
    ("stop", lambda t: ends(Output(0, t), 5, [[1, 2]]), [2, 1, 2], [1, 2, 3, 4, 5]),
    ("stop", lambda t: ends(Output(0, t), 5, end_id=2), [1, 2], [2, 1]),
    ("output-length", lambda why: ends(Output(0, [1], why), 5, end_id=2), "stop", "length"),
    ("output-length", lambda t: ends(Output(0, t), 2, [[9]]), [1, 2], [1]),
    ("output-length", lambda t: ends(Output(0, t), 2, cancelled=True), [1], [1, 2, 3]),
    ("wrong-token", lambda t: tokens.assert_greedy(t, LOGITS, 0.1), [0, 2], [1, 1]),
    ("wrong-token", lambda t: tokens.assert_greedy(t, LOGITS, 99), [0, 3], [0, -1]),
    ("wrong-token", lambda t: sampled(t, top_k=2), [1, 2], [2, 2]),
    ("wrong-token", lambda t: sampled(t, top_p=0.6), [1, 2], [2, 2]),
    ("wrong-token", lambda t: sampled([1, 1], top_p=0.6, temperature=t), 1.0, 0.2),
    ("wrong-logits", close, [1.05, 2, 3], [1, 2, 4]),
    ("nan-logits", close, [1, 2, 3], [1, np.nan, 3]),
    ("missing-logits", close, [1, 2, 3], None),
    ("missing-logits", close, [1, 2, 3], []),
    ("misshapen-logits", close, [1, 2, 3], [1, 2, 3, 4]),
    ("too-few-logits", close, [1, 2, 3], [1, 3]),
    ("wrong-logits", close, [1, 2, 3], [0, 0]),
    ("wrong-logits", close, [1, 2, 3], [3, 1]),
    (
        "wrong-log-probs",
        lambda p: tokens.assert_log_probs([1, 0], np.log(p), LOGITS + 7, 0.01),
        [0.3, 0.05],
        [0.5, 0.46],
    ),
    ("not-exercised", lambda n: scenario.assert_shared_a_step([BUSY, IDLE], n), 1, 2),
    ("not-exercised", lambda steps: drafts(11, steps), 10, 11),
    ("not-exercised", lambda steps: drafts(11, steps), 4, 3),
    ("kv-leak", lambda n: scenario.assert_no_leak(BUSY, replace(BUSY, used_blocks=n)), 1, 2),
    ("kv-leak", lambda n: scenario.assert_no_leak(IDLE, replace(IDLE, used_cross_blocks=n)), 0, 1),
    ("kv-stats", lambda n: scenario.assert_sane_counts([replace(IDLE, free_blocks=n)]), 8, 9),
    ("kv-pool", lambda size: scenario.assert_pool_holds(IDLE, size), 250, 128),
]


@pytest.mark.parametrize(("signature", "check", "right", "wrong"), CASES)
def test_checker(signature, check, right, wrong):
    check(right)
    with pytest.raises(CheckFailed) as failure:
        check(wrong)
    assert failure.value.signature == signature


@pytest.mark.parametrize(
    ("error", "on_admission"),
    [
        ("Encountered an error when fetching new request: too long", True),
        ("Encountered an error when fetching new request: ", False),
        ("Encountered an error in forwardAsync function: Invalid input shape", False),
        (None, False),
    ],
)
def test_a_refusal_on_admission_needs_a_reason(error, on_admission):
    assert (kind_of_error(error or "") == REFUSAL) is on_admission
