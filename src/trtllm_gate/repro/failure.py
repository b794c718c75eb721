"""How the script will know the failure when it sees it, as the data of failure.json."""

import re

from trtllm_gate.records.run import Attempt
from trtllm_gate.records.signatures import CATALOGUE, Trait
from trtllm_gate.repro.calls import CallLog
from trtllm_gate.repro.script.judge import is_same_error
from trtllm_gate.repro.script.steps import Data

# A signature says which part of an answer was wrong. For each: the promises of script/promises.py
# that may be broken, and the fields in which the same wrong values may come again.
_WRONG_PARTS = {
    r"token|ignored|effect|race": (("tokens", "ends"), ("tokens", "text")),
    r"wrong-(after|from|neighbour|reuse)|bias": (("tokens",), ("tokens", "text")),
    r"end-id": (("end_tokens",), ()),
    r"samples|distribution|greedy": (("samples", "tokens"), ()),
    r"seed": (("seed",), ()),
    r"length|stop|(?<!not-)count": (("ends",), ("tokens", "text", "usage")),
    r"finish": (("finish",), ("finish", "finishes")),
    r"log-prob": (("log_probs",), ("log_probs",)),
    r"score|ranking": (("scores",), ("score",)),
    r"rank\b": (("ranks",), ("ranks",)),
    r"logits": (("logits", "context_logits"), ("best", "context_best")),
    r"text|guide|schema|repeats": (("ends",), ("text",)),
    r"tool|reasoning|bracket": ((), ("calls", "reasoning", "text", "finishes")),
    r"usage": ((), ("usage",)),
    r"offset": ((), ("offsets",)),
    r"not-refused": ((), ("error",)),
}
_HANG = re.compile(r"no-response|no-final|hang|blocked|timeout|stuck")
_CRASH = re.compile(r"crash|exit|down|cut-connection|cannot-start|not-started|response-error")
_PATIENCE = 120  # seconds; the first step may have kernels to compile
_PATIENCE_FOR_A_HANG = 30


def is_hang(signature: str) -> bool:
    return bool(_HANG.search(signature))


def describe(attempt: Attempt, log: CallLog) -> Data:
    """All of failure.json but the requests and the model."""
    signature = attempt.signature
    known = [it for it in CATALOGUE if it.id == signature]
    parts = [] if known else [it for word, it in _WRONG_PARTS.items() if re.search(word, signature)]
    # A text that may come from our own mistake could as well come from the script's.
    texts = [it for it in known if Trait.NOT_THE_RELEASE not in it.traits]
    failure = {
        "signature": signature,
        "message": attempt.message,
        "patterns": [pattern for it in texts for pattern in it.patterns],
        "promises": list(dict.fromkeys(name for promises, _ in parts for name in promises)),
        "fields": list(dict.fromkeys(name for _, fields in parts for name in fields)),
        "has_started": not all(call.is_start for call in log.calls),
        "is_private": any(call.entry["kind"] == "private" for call in log.calls),
        "patience": _patience(signature, log),
        "answers": log.answers,
    }
    has_error = any(it.get("error") and is_same_error(failure, it) for it in log.answers.values())
    is_abrupt = texts or has_error or is_hang(signature) or _CRASH.search(signature)
    return failure | {"is_abrupt": bool(is_abrupt)}


def _patience(signature: str, log: CallLog) -> int:
    """A hang after the first answer is no compilation, so there is less to wait for."""
    return _PATIENCE_FOR_A_HANG if is_hang(signature) and log.answers else _PATIENCE
