"""A failed test's call log, as its calls in order and the answers that they got.

testkit/clients/log.py has the format. A variable such as `results` is used again and again there,
so each call gets a name of its own here.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trtllm_gate.repro.script.steps import Data
from trtllm_gate.util.errors import InputError

SUFFIX = ".calls.jsonl"
SEND = "server.send"
_CANCELS = re.compile(r"(\w+)\.abort|executor\.cancel_request|server\.disconnect")
_AT_ONCE_SECONDS = 0.03
_ANSWER_FIELDS = ("outputs", "usage", "error", "message")


@dataclass
class Call:
    name: str
    entry: Data
    silence: float = 0.0  # the seconds before it in which nothing was logged
    after: dict[str, float] = field(default_factory=dict)
    """The progress of each request that had some since the call before. Infinite at its end."""
    cancels: str = ""  # the name of the request
    prompt_lengths: list[int] = field(default_factory=list)  # of the Python runtime's rows

    @property
    def function(self) -> str:
        return str(self.entry["function"])

    @property
    def is_start(self) -> bool:
        return bool(self.entry.get("start"))


@dataclass
class CallLog:
    setup: Data = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    answers: dict[str, Data] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    """By its path during the run, the name of each folder's archive among the logs."""


def read_calls(path: Path) -> CallLog:
    try:
        with path.open(encoding="utf-8") as file:
            return _Reader().read(map(json.loads, file))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a log of calls ({error!r})") from None


class _Reader:
    def __init__(self) -> None:
        self._log = CallLog()
        self._names: dict[str, str] = {}  # by variable, of the latest call that set it
        self._progress: dict[str, float] = {}
        self._clock = 0.0

    def read(self, entries: Iterator[Any]) -> CallLog:
        log = self._log
        for entry in entries:
            log.kept |= {path: Path(it).name for path, it in entry.get("kept", {}).items()}
            match entry["kind"]:
                case "setup":
                    log.setup = entry
                case "environment":
                    log.variables |= entry["variables"]
                case "call":
                    self._call(entry)
                case "private":
                    self._private(entry)
                case "raised" if log.calls:
                    log.answers[log.calls[-1].name] = _answer(entry)
                case "progress":
                    self._progress[self._name(entry["to"])] = max(entry["lengths"], default=0)
                case "answer":
                    self._answered(self._name(entry["to"]), entry)
            self._clock = entry.get("at", self._clock)
        return log

    def _call(self, entry: Data) -> None:
        name = f"{entry['result'].rstrip('_0123456789') or 'call'}_{len(self._log.calls)}"
        call = Call(name, entry, entry.get("at", 0.0) - self._clock, self._progress)
        if cancel := _CANCELS.fullmatch(call.function):
            call.cancels = self._name(cancel[1] or entry["arguments"][0]["variable"])
        self._names[entry["result"]], self._progress = name, {}
        self._log.calls.append(call)

    def _private(self, entry: Data) -> None:
        """Their answers are not logged, so a pause shows that the test waited for earlier ones."""
        if entry.get("at", 0.0) - self._clock > _AT_ONCE_SECONDS:
            sent = (call.name for call in self._log.calls if call.entry["kind"] == "private")
            self._progress |= dict.fromkeys(sent, float("inf"))
        self._call({**entry, "function": SEND, "result": "private"})

    def _answered(self, name: str, entry: Data) -> None:
        self._log.answers[name] = _answer(entry)
        self._progress[name] = float("inf")
        if "prompt_length" in entry:  # a runner's row, of which a script reads only the tokens
            kept = [{"index": it["index"], "tokens": it["tokens"]} for it in entry["outputs"]]
            self._log.answers[name]["outputs"] = kept
            self._log.calls[-1].prompt_lengths.append(entry["prompt_length"])

    def _name(self, written: str) -> str:
        """`ids_1[0]` and `outputs['output_ids'][0]` are the first requests of their calls."""
        variable, *_ = re.split(r"\[", written)
        index = re.search(r"\[\d+\]$", written)
        return self._names[variable] + (index[0] if index else "")


def _answer(entry: Data) -> Data:
    return {name: entry[name] for name in _ANSWER_FIELDS if name in entry}
