"""With `--num_postprocess_workers`, other processes turn the tokens into text and answers.

The extended setup `served_by_workers` takes the usual tests of completions through them too.
"""

from fixtures.setups.parsing import parsing_alone
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import (
    assert_choices,
    assert_ends_at_its_stop,
    assert_usage,
)
from trtllm_gate.testkit.models.scripts import MESSAGES, cue, scripts
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.values import each_way
from trtllm_gate.testkit.setups import on

pytestmark = [on(parsing_alone), each_way]

CUE, TEXT = cue(None, None, "no-call"), MESSAGES["no-call"].text


def test_a_completion(server, stream):
    length = len(scripts()[CUE])
    answer = server.ask(**body(CUE, 64, stream))
    (choice,) = assert_choices(answer)
    assert_text(choice.text, TEXT)
    assert_ends_at_its_stop(choice)
    assert_usage(answer, 1, length, length + 1)  # the end token may count or not


def test_a_stop_string(server, stream):
    (choice,) = assert_choices(server.ask(**body(CUE, 64, stream, stop=" and")))
    assert_ends_at_its_stop(choice)
    assert_text(choice.text, TEXT.partition(" and")[0], "stop-text")
