"""Judging answers that came without an error, and were wrong."""

from trtllm_gate.repro.script.promises import PROMISES, Case
from trtllm_gate.repro.script.reference import Reference
from trtllm_gate.repro.script.steps import Data

Difference = tuple[str, str, str]  # a request's name, what was expected, and what came


def wrong_values(failure: Data, answers: dict[str, Data]) -> list[Difference] | None:
    """What is still wrong with these answers. None if the failure does not show in the answers.

    Only promises that the failing run broke count, so another bug is not taken for this one. If
    it broke none, the answers are compared with those that it got.
    """
    then, now = _cases(failure, failure["answers"]), _cases(failure, answers)
    promises = [PROMISES[name] for name in failure["promises"]]
    if broken := [promise for promise in promises if any(promise(then))]:
        return [difference for promise in broken for difference in promise(now)]
    if failure["is_private"]:  # then nothing of the failing run's answers was kept
        return [difference for promise in promises for difference in promise(now)] or None
    # Where the reference has vouched for the tokens, their coming again shows nothing.
    cleared = {case.name for case in then if case.reference and case.tokens}
    fields = [it for it in failure["fields"] if not (cleared and it in ("tokens", "text"))]
    return _repeated(failure, answers, fields or ([] if cleared else failure["fields"]))


def _cases(failure: Data, answers: dict[str, Data]) -> list[Case]:
    cases = []
    for name, request in failure["requests"].items():
        answer, reference = answers.get(name, {}), None
        if request.get("is_cancelled") or not answer.get("outputs"):
            continue
        usage = answer.get("usage") or {}
        if failure["reference"] and request.get("is_plain"):
            reference = Reference(request, failure["reference"], failure["tolerance"])
            if usage.get("prompt_tokens") not in (None, len(reference.prompt)):
                reference = None  # the server made another prompt of it than we do
        cases += [Case(name, request, output, usage, reference) for output in answer["outputs"]]
    return cases


def _repeated(
    failure: Data, answers: dict[str, Data], fields: list[str]
) -> list[Difference] | None:
    """The failing run's values, if all come again. Sampled ones would differ in any case."""
    compared = []
    for name, request in failure["requests"].items():
        is_steady = request.get("top_k") == 1 and not request.get("is_cancelled")
        for part in (it for it in fields if is_steady or it in ("error", "finish", "finishes")):
            then = _value(failure["answers"].get(name, {}), part)
            if then is not None and (part != "error" or name in failure["answers"]):
                compared.append((name, part, then, _value(answers.get(name, {}), part)))
    if not compared:
        return None
    for name, part, then, now in compared:
        if then != now:
            print(f"{name} no longer gets {then!r} in `{part}`, but {now!r}.")
            return []
    wanted = "a change of `{}` in at least one request, for the reason above"
    return [(name, wanted.format(part), f"{now!r}, as before") for name, part, _, now in compared]


def _value(answer: Data, part: str) -> object:
    if part == "error":
        return "refused" if answer.get("error") else "accepted"
    values = [_rounded(output.get(part)) for output in answer.get("outputs", [])]
    return answer.get(part) or (values if any(values) else None)


def _rounded(value: object) -> object:
    if isinstance(value, list):
        return list(map(_rounded, value))
    return f"{value:.1f}" if isinstance(value, float) else value
