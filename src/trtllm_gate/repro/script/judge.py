"""Saying whether the failure is still there."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable

from trtllm_gate.repro.script.steps import EVENTS_VARIABLE, HERE, Data
from trtllm_gate.repro.script.watch import START, Seen, make_calls, watch

GONE, THERE, UNKNOWN = 0, 1, 3
Finding = tuple[str, str, str]  # a request's name, what was expected, and what came
ValueJudge = Callable[[Data, dict[str, Data]], list[Finding] | None]
_MOST_SHOWN = 10
_SCRIPT_ERRORS = ("TypeError", "AttributeError", "NameError", "ImportError")  # it does not fit


def main(calls: Callable[[], object], judge_values: ValueJudge | None = None) -> None:
    if EVENTS_VARIABLE in os.environ:
        make_calls(calls)
    failure = json.loads((HERE / "failure.json").read_text())
    parser = argparse.ArgumentParser()
    waits = "the seconds of silence that count as a hang (default: %(default)s)"
    parser.add_argument("--patience", type=float, default=failure["patience"], help=waits)
    patience = parser.parse_args().patience
    if failure["obstacle"]:
        status, lines = UNKNOWN, [failure["obstacle"]]
    else:
        seen = watch(failure["patterns"], patience)
        try:
            status, lines = verdict(failure, seen, judge_values)
        except Exception as error:  # it would exit with 1, which means that the bug is there
            status, lines = UNKNOWN, [f"The answers could not be judged: {error!r}"]
    print(f"\nThe test failed on TensorRT-LLM {failure['version']} with: {failure['message']}\n")
    last = {GONE: "The bug is gone.", THERE: "The bug is there.", UNKNOWN: "This shows nothing."}
    print(*lines, last[status], sep="\n")
    sys.exit(status)


def verdict(failure: Data, seen: Seen, judge_values: ValueJudge | None) -> tuple[int, list[str]]:
    errors = {name: answer for name, answer in seen.answers.items() if answer.get("error")}
    found = [
        (name, "an answer", _said(it)) for name, it in errors.items() if is_same_error(failure, it)
    ]
    if seen.error_line:
        found.insert(0, ("the runtime's output", "no such error", seen.error_line))
    if seen.has_started != failure["has_started"] and not seen.has_started:
        found = []  # it did not get as far as the failure
    elif not seen.has_started and START in errors:
        found.append((START, "a runtime that starts", _said(errors[START])))
    elif seen.ending and failure["is_abrupt"]:
        found.append(("the calls", "an answer to each", seen.ending))
    if found:
        return THERE, _lines(found)
    harmed = [name for name, answer in errors.items() if _is_new_trouble(failure, name, answer)]
    if seen.ending or harmed:
        reason = seen.ending or f"{harmed[0]}: {_said(errors[harmed[0]])}"
        return UNKNOWN, [f"Something else went wrong: {reason}"]
    wrong = judge_values(failure, seen.answers) if judge_values else None
    if wrong:
        return THERE, _lines(wrong)
    if wrong is None and not failure["is_abrupt"]:
        answers = [f"{name}: {json.dumps(answer)[:400]}" for name, answer in seen.answers.items()]
        return UNKNOWN, [*answers[:_MOST_SHOWN], "The failure does not show in these answers."]
    refused = [f"{name} was refused: {_said(answer)}" for name, answer in errors.items()]
    return GONE, [*refused[:_MOST_SHOWN], "All calls ended without that failure."]


def _is_new_trouble(failure: Data, name: str, answer: Data) -> bool:
    """Whether this error is neither the failure nor the refusal of a bad request."""
    then = failure["answers"].get(name, {})
    if answer["error"] == then.get("error") and name != START:
        return False
    was_served = "outputs" in then and "error" not in failure["fields"]
    return was_served or name not in failure["requests"] or answer["error"] in _SCRIPT_ERRORS


def is_same_error(failure: Data, answer: Data) -> bool:
    """Tests also send bad requests on purpose, so only the error that the test names counts."""
    message = answer["message"]
    if any(re.search(pattern, message) for pattern in failure["patterns"]):
        return True
    if failure["is_private"] and failure["signature"] == "response-error":
        return True
    start = " ".join(_words(message)[:12]) or answer["error"]
    return start in " ".join(_words(failure["message"]))


def _words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z_]+", text)


def _said(answer: Data) -> str:
    return f"{answer['error']}: {answer['message'][:600]}"


def _lines(found: list[Finding]) -> list[str]:
    lines = [f"{name}\n  expected: {wanted}\n  came:     {came}" for name, wanted, came in found]
    more = len(lines) - _MOST_SHOWN
    return lines[:_MOST_SHOWN] + ([f"... and {more} more"] if more > 0 else [])
