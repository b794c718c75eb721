"""The runtimes that could not start. A start takes a minute, so each is tried at most twice.

The failures are kept in files, which a run's workers, repeats and retries all share.
"""

import json
from pathlib import Path

from trtllm_gate.records.run import Attempt
from trtllm_gate.records.signatures import MOST_STARTS
from trtllm_gate.util.digest import short_digest
from trtllm_gate.util.jsonfile import decode, to_json


class FailedStarts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, configuration: str, failure: Attempt) -> None:
        with self._file(configuration).open("a") as file:
            file.write(to_json(failure) + "\n")

    def forget(self, configuration: str) -> None:
        """It has started after all."""
        self._file(configuration).unlink(missing_ok=True)

    def reason_to_give_up(self, configuration: str) -> Attempt | None:
        """The first failure of a runtime that has had all its tries."""
        try:
            lines = self._file(configuration).read_text().splitlines()
        except FileNotFoundError:
            return None
        return decode(Attempt, json.loads(lines[0])) if len(lines) >= MOST_STARTS else None

    def _file(self, configuration: str) -> Path:
        return self._folder / f"failed-starts-{short_digest(configuration)}"
