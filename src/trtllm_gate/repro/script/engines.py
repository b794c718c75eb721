"""Building engines, and reading the answers of the Executor and of the Python runtime."""

import os
import subprocess
import threading
from datetime import timedelta
from pathlib import Path
from typing import Any

from trtllm_gate.repro.script.steps import (
    EVENTS_VARIABLE,
    HERE,
    Data,
    note_answer,
    note_progress,
    report,
)

_REASONS = {"END_ID": "stop", "STOP_WORDS": "stop", "LENGTH": "length", "CANCELLED": "cancelled"}
_names: dict[int, str] = {}  # of the Executor's open requests, by id
_enqueueing = threading.Lock()
_readers: list[threading.Thread] = []


def build(checkpoint: str, flags: list[str]) -> str:
    """Build an engine with the installed release, beside the script's others. Gives its path."""
    folder = Path(os.environ[EVENTS_VARIABLE]).parent / Path(checkpoint).name
    command = [
        "trtllm-build",
        "--checkpoint_dir",
        str(HERE / checkpoint),
        "--output_dir",
        str(folder),
    ]
    subprocess.run([*command, *flags], check=True, cwd=folder.parent)
    report(progress="build")
    return str(folder)


def enqueue(name: str, executor: Any, requests: list[Any]) -> list[int]:
    """`executor.enqueue_requests`, whose responses a thread then gathers."""
    with _enqueueing:
        ids: list[int] = executor.enqueue_requests(requests)
        _names.update({request: f"{name}[{at}]" for at, request in enumerate(ids)})
    if not _readers:
        _readers.append(threading.Thread(target=_gather, args=[executor], daemon=True))
        _readers[0].start()
    return ids


def _gather(executor: Any) -> None:
    outputs: dict[int, dict[int, Data]] = {}
    while True:
        for response in executor.await_responses(timeout=timedelta(seconds=0.1)):
            with _enqueueing:
                name = _names.get(response.request_id)
            if name and response.has_error():
                note_answer(name, {"error": "error response", "message": response.error_msg})
            elif name:
                own = outputs.setdefault(response.request_id, {})
                _add_result(own, response.result)
                note_progress(name, max(len(output["tokens"]) for output in own.values()))
                if response.result.is_final:
                    note_answer(name, {"outputs": list(own.values())})


def _add_result(outputs: dict[int, Data], result: Any) -> None:
    for beam, tokens in enumerate(result.output_token_ids):
        index = result.sequence_index + beam
        output = outputs.setdefault(index, {"index": index, "tokens": []})
        output["tokens"] += tokens
        if result.finish_reasons:
            output["finish"] = _REASONS.get(result.finish_reasons[beam].name)
        if result.log_probs:
            output |= {"log_probs": result.log_probs[beam], "score": result.cum_log_probs[beam]}
        if result.generation_logits is not None:
            output["best"] = result.generation_logits[beam, : len(tokens)].argmax(-1).tolist()


def note_rows(name: str, outputs: Any, prompt_lengths: list[int]) -> None:
    """Read what a runner returns, or the end of its stream. Each row starts with its prompt."""
    *_, last = [outputs] if isinstance(outputs, dict) else outputs
    rows, ends = last["output_ids"].tolist(), last["sequence_lengths"].tolist()
    for at, start in enumerate(prompt_lengths):
        own = enumerate(zip(rows[at], ends[at], strict=True))
        found = [{"index": index, "tokens": row[start:end]} for index, (row, end) in own]
        note_answer(f"{name}[{at}]", {"outputs": found})
