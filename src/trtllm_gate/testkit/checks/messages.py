"""Checks that a server has parsed a script into its thought, its text and its tool calls."""

import json
from collections.abc import Sequence

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.going_on import go_on
from trtllm_gate.testkit.clients.server.answers import Choice
from trtllm_gate.testkit.models.scripts import Call, Message


def assert_parsed(choice: Choice, thought: str, message: Message) -> None:
    """Each part is judged on its own. The white space around a part is the parser's choice."""
    with go_on():
        _assert_part("reasoning", choice.reasoning, thought)
    with go_on():
        _assert_part("content", choice.text, message.text)
    with go_on():
        assert_calls(choice, message.calls)


def assert_calls(choice: Choice, expected: Sequence[Call]) -> None:
    """The calls are these, in order, and each has an id of its own for the client to answer."""
    calls = list(choice.calls.values())
    names, expected_names = [call.name for call in calls], [call.name for call in expected]
    if list(choice.calls) != list(range(len(expected))):
        found = dict(zip(choice.calls, names, strict=True))
        raise CheckFailed("tool-call-count", f"the calls are {found}, not {expected_names}")
    if names != expected_names:
        raise CheckFailed("wrong-tool-name", f"the calls are {names}, not {expected_names}")
    ids = [set(call.ids) for call in calls]
    with go_on():
        if any(len(each) != 1 for each in ids) or len(set().union(*ids)) != len(ids):
            raise CheckFailed("tool-call-id", f"each call needs one id of its own; got {ids}")
    for call, (name, arguments) in zip(calls, expected, strict=True):
        message = f"the arguments of {name} are {call.arguments!r}, and should be {arguments}"
        try:
            given = json.loads(call.arguments)
        except ValueError:
            raise CheckFailed("broken-tool-arguments", message) from None
        if given != arguments:
            raise CheckFailed("wrong-tool-arguments", message)


def _assert_part(name: str, actual: str, expected: str) -> None:
    message = f"the {name} is {actual!r}, and should be {expected!r}"
    if actual.strip() == expected:
        return
    if actual.strip() == expected.replace("<", "").strip():  # a parser held it back as a tag
        raise CheckFailed("lost-bracket", message)
    raise CheckFailed(f"wrong-{name}" if actual.strip() else f"missing-{name}", message)
