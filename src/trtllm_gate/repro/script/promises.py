"""What any answer owes its request. Each promise yields what was expected, and what came."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from trtllm_gate.repro.script.reference import Reference
from trtllm_gate.repro.script.steps import Data

Broken = Iterator[tuple[str, str, str]]  # a request's name, what was expected, and what came
_ENOUGH_DRAWS = 4  # tokens or characters, after which two samples are rarely equal by chance


@dataclass
class Case:
    """One output, with its request. There is a reference if the request is plain enough."""

    name: str
    request: Data
    output: Data
    usage: Data
    reference: Reference | None

    @property
    def tokens(self) -> list[int]:
        return self.output.get("tokens") or []

    @property
    def content(self) -> list[int] | str:
        return self.tokens or self.output.get("text") or ""

    @property
    def length(self) -> int | None:
        is_alone = self.request.get("n", 1) == 1
        return len(self.tokens) or (self.usage.get("completion_tokens") if is_alone else None)


def right_tokens(cases: list[Case]) -> Broken:
    for case in cases:
        if case.reference and case.tokens:
            yield from _wrong_token(case, case.reference)
        elif case.reference and "text" in case.output and not case.request.get("echo"):
            start, text = (
                case.reference.text_of(case.reference.certain_tokens()),
                case.output["text"],
            )
            is_cut = case.request.get("stop") and start.startswith(text)
            if not (text.startswith(start) or is_cut):
                yield case.name, f"a text that starts with {start!r}", repr(text)


def _wrong_token(case: Case, reference: Reference) -> Broken:
    for at, allowed in enumerate(reference.allowed(case.tokens)[:-1]):
        if case.tokens[at] not in allowed:
            some = f"one of {allowed[:8]}{' and more' if allowed[8:] else ''}"
            yield case.name, f"at position {at}, {some}", f"{case.tokens[at]}, in {case.tokens}"
            return


def right_ends(cases: list[Case]) -> Broken:
    for case in cases:
        request, length, tokens = case.request, case.length, case.tokens
        words, most = request.get("stop_words", []), request.get("max_tokens")
        ends = [at for at in range(len(tokens)) for it in words if tokens[:at][-len(it) :] == it]
        if ends:
            yield case.name, f"an end after the stop word, at {ends[0]} tokens", str(tokens)
        if length and most and length > most:
            yield case.name, f"at most {most} tokens", f"{length} tokens"
        # A release may leave the end token out.
        if length and length + 1 < request.get("min_tokens", 0) and not words:
            yield case.name, f"at least {request['min_tokens']} tokens", f"{length} tokens"
        if not request.get("include_stop_str_in_output"):
            for stop in (it for it in request.get("stop", []) if it in case.output.get("text", "")):
                yield case.name, f"a text that ends before {stop!r}", repr(case.output["text"])


def ends_at_an_end_token(cases: list[Case]) -> Broken:
    for case in cases:
        ends = case.reference.end_ids if case.reference else []
        if passed := [token for token in case.tokens[:-1] if token in ends]:
            yield case.name, f"an end at the first token {passed[0]}", str(case.tokens)


def one_finish_reason(cases: list[Case]) -> Broken:
    for case in (case for case in cases if "finish" in case.output):
        reasons = case.output.get("finishes", [case.output["finish"]])
        if case.output["finish"] is None or reasons[1:]:
            yield (
                case.name,
                f"one finish reason, at the end of output {case.output['index']}",
                str(reasons),
            )


def real_samples(cases: list[Case]) -> Broken:
    sampled = [case for case in cases if case.request.get("top_k") != 1 and case.content]
    for name in dict.fromkeys(case.name for case in sampled):
        own = [case.content for case in sampled if case.name == name]
        if own[1:] and len(own[0]) >= _ENOUGH_DRAWS and own.count(own[0]) == len(own):
            yield name, f"{len(own)} different samples", f"{own[0]!r} each time"
    is_enough = sum(len(case.content) for case in sampled) >= 3 * _ENOUGH_DRAWS
    if is_enough and all(it.reference and _is_greedy(it, it.reference) for it in sampled):
        yield sampled[0].name, "tokens that are drawn at random", "only the best, in all requests"


def _is_greedy(case: Case, reference: Reference) -> bool:
    if not case.tokens:
        return str(case.content).startswith(
            reference.text_of(reference.certain_tokens(greedy=True))
        )
    rows = zip(case.tokens, reference.logits(case.tokens), strict=False)
    return all(row[token] >= row.max() - reference.tolerance for token, row in rows)


def same_for_a_seed(cases: list[Case]) -> Broken:
    first: dict[str, Case] = {}
    for case in (case for case in cases if "seed" in case.request):
        options = {name: value for name, value in case.request.items() if name != "streaming"}
        earlier = first.setdefault(
            json.dumps([options, case.output["index"]], sort_keys=True), case
        )
        if case.content != earlier.content:
            yield case.name, f"{earlier.content!r}, as {earlier.name} got", repr(case.content)


def right_log_probs(cases: list[Case]) -> Broken:
    for case in (case for case in cases if case.request.get("log_probs")):
        values = case.output.get("log_probs") or []
        if case.length and len(values) != case.length:
            yield case.name, f"{case.length} log probabilities", f"{len(values)}: {values}"
        elif right := _log_probs(case):
            assert case.reference
            pairs = zip(values, right, strict=True)
            if not all(abs(value - it) <= case.reference.tolerance for value, it in pairs):
                yield case.name, f"log probabilities {[round(it, 2) for it in right]}", str(values)


def right_scores(cases: list[Case]) -> Broken:
    for case in cases:
        if case.reference and (score := case.output.get("score")) and (right := _log_probs(case)):
            slack = case.reference.tolerance * len(right) ** 0.5
            if not abs(score - sum(right)) <= slack:
                yield case.name, f"a score of {sum(right):.2f}", str(score)


def _log_probs(case: Case) -> list[float]:
    """Releases differ on whether these follow the temperature, so it must be 1."""
    if not case.reference or case.request.get("temperature") not in (None, 0, 1):
        return []
    rows = case.reference.logits(case.tokens).log_softmax(1)
    return [float(rows[at, token]) for at, token in enumerate(case.tokens)]


def right_ranks(cases: list[Case]) -> Broken:
    for case in cases:
        if case.reference and (ranks := case.output.get("ranks")):
            rows, slack = case.reference.logits(case.tokens), case.reference.tolerance
            for at, (token, rank, row) in enumerate(zip(case.tokens, ranks, rows, strict=False)):
                best, worst = (
                    1 + int((row > row[token] + slack).sum()),
                    int((row >= row[token] - slack).sum()),
                )
                if not best <= rank <= worst:
                    yield case.name, f"at position {at}, a rank from {best} to {worst}", str(rank)
                    break


def right_logits(cases: list[Case]) -> Broken:
    for case in (case for case in cases if case.request.get("return_generation_logits")):
        best = case.output.get("best") or []
        if len(best) != len(case.tokens):
            yield case.name, f"{len(case.tokens)} rows of logits", str(len(best))
        elif case.reference:
            rows, slack = case.reference.logits(case.tokens)[:-1], case.reference.tolerance
            if any(row[it] < row.max() - slack for it, row in zip(best, rows, strict=True)):
                right = rows.argmax(1).tolist()
                yield case.name, f"logits whose best tokens are {right}", str(best)


def right_context_logits(cases: list[Case]) -> Broken:
    for case in (case for case in cases if case.request.get("return_context_logits")):
        rows = len(case.output.get("context_best") or [])
        if case.reference and rows != len(case.reference.prompt):
            yield case.name, f"{len(case.reference.prompt)} rows of context logits", str(rows)


PROMISES: dict[str, Callable[[list[Case]], Broken]] = {
    "tokens": right_tokens,
    "ends": right_ends,
    "end_tokens": ends_at_an_end_token,
    "finish": one_finish_reason,
    "samples": real_samples,
    "seed": same_for_a_seed,
    "log_probs": right_log_probs,
    "scores": right_scores,
    "ranks": right_ranks,
    "logits": right_logits,
    "context_logits": right_context_logits,
}
