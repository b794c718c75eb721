"""Reading the results of the `LLM` class."""

import threading
from typing import Any

from trtllm_gate.repro.script.steps import Data, note_answer, note_progress, step


def follow_result(name: str, result: Any, streaming: bool = False) -> None:
    """Read a result of `generate_async` in a thread."""

    def read() -> None:
        texts: dict[int, str] = {}
        with step(name):
            for _ in result:
                for output in result.outputs if streaming else ():
                    piece = getattr(output, "text_diff", "")
                    texts[output.index] = texts.get(output.index, "") + piece
                note_progress(name, max(len(output.token_ids) for output in result.outputs))
            outputs = llm_outputs(result)
            for each in outputs if streaming else ():
                each["text"] = texts.get(each["index"], "")
            note_answer(name, {"outputs": outputs})

    threading.Thread(target=read, daemon=True).start()


def note_results(name: str, results: list[Any]) -> None:
    for at, result in enumerate(results):
        note_answer(f"{name}[{at}]", {"outputs": llm_outputs(result)})


def llm_outputs(result: Any) -> list[Data]:
    outputs = []
    for output, more in zip(result.outputs, llm_details(result), strict=True):
        tokens, score = list(output.token_ids), output.cumulative_logprob
        entries = zip(tokens, output.logprobs or [], strict=False)
        fields = {
            "index": output.index,
            "tokens": tokens,
            "finish": output.finish_reason,
            "log_probs": [_log_prob(token, entry) for token, entry in entries],
            "score": score[0] if isinstance(score, list) else score,
            "text": getattr(output, "text", ""),
        }
        outputs.append(fields | more)
    return outputs


def llm_details(result: Any) -> list[Data]:
    """For each output: the ranks of its tokens, and the best token in each row of logits."""
    details = []
    for output in result.outputs:
        entries = zip(output.token_ids, output.logprobs or [], strict=False)
        ranked = [it[token] for token, it in entries if isinstance(it, dict) and token in it]
        details.append(
            {
                "ranks": [it.rank for it in ranked],
                "best": _best(output.generation_logits),
                "context_best": _best(getattr(result, "context_logits", None)),
            }
        )
    return details


def _best(logits: Any) -> list[int] | None:
    return None if logits is None else list(logits.float().argmax(-1).flatten().tolist())


def _log_prob(token: int, entry: Any) -> float:
    if isinstance(entry, dict):
        return float(entry[token].logprob if token in entry else "nan")
    return float(entry)
