"""Reading what the `LLM` class returns."""

from collections.abc import Sequence
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.reply import Output, Reply


def generate(llm: Any, prompts: Sequence[Any], sampling: Any) -> list[Reply]:
    """The replies of one call of `LLM.generate`, which takes upstream's own `SamplingParams`."""
    results = log.call("results = llm.generate", llm.generate, prompts, sampling, use_tqdm=False)
    replies = [reply_of(result) for result in results]
    for at, reply in enumerate(replies):
        log.note_reply(f"results[{at}]", reply)
    return replies


def reply_of(result: Any, streaming: bool = False) -> Reply:
    """A copy of what a `RequestOutput` holds now. Of a stream's text, it has only the new piece."""
    return Reply([_output_of(each, streaming) for each in result.outputs], done=result.finished)


def add_up(before: list[Output], after: list[Output], *, may_shrink: bool) -> None:
    """Give a stream's outputs `after` a response the text and the chunks that came `before` it.

    Each response shows all tokens so far. They may only grow, unless a stop string is cut off.
    """
    for old, new in zip(before or [Output(each.index) for each in after], after, strict=True):
        if new.tokens[: len(old.tokens)] != old.tokens and not may_shrink:
            message = f"streamed output {new.index} was {old.tokens}, and then {new.tokens}"
            raise CheckFailed("wrong-token", message)
        added = len(new.tokens) - len(old.tokens)
        new.chunks = [*old.chunks, added] if added > 0 else old.chunks
        new.steps, new.text = len(new.chunks), old.text + new.text


def _output_of(completion: Any, streaming: bool) -> Output:
    tokens, logits = list(completion.token_ids), completion.generation_logits
    score = completion.cumulative_logprob  # 1.0's C++ sampler gives a list of one
    return Output(
        completion.index,
        tokens,
        completion.finish_reason,
        log_probs=list(map(_log_prob, tokens, completion.logprobs or [])),
        score=score[0] if isinstance(score, list) else score,
        logits=None if logits is None else logits.float().cpu().numpy(),
        text=getattr(completion, "text_diff" if streaming else "text", ""),
        stop_reason=completion.stop_reason,
    )


def _log_prob(token: int, entry: Any) -> float:
    """A token's value. Its entry is a number before 1.0, and since then a dictionary."""
    if isinstance(entry, dict):
        return float(entry[token].logprob if token in entry else "nan")
    return float(entry)
