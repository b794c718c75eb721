"""Writing the run folder as the run goes."""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trtllm_gate.plugin.controller.schedule import Timing
from trtllm_gate.plugin.options import area_of
from trtllm_gate.plugin.protocol import Collected, Description
from trtllm_gate.records.known_issues import KnownIssue
from trtllm_gate.records.run import Attempt, Outcome, Problem, Result, Run, Span, save_run
from trtllm_gate.records.signatures import NOT_STARTED
from trtllm_gate.repro.kept import store_archives
from trtllm_gate.storage.folders import LOGS
from trtllm_gate.util.digest import short_digest
from trtllm_gate.util.jsonfile import decode, write_json
from trtllm_gate.util.redact import redact, redact_data

TIMINGS = "timings.json"

# The record is rewritten whole, so a large one is saved a moment after a test, and not at once.
_SHARE_OF_TIME = 0.05


class Recorder:
    def __init__(self, folder: Path, run: Run) -> None:
        self.folder, self.run = folder, run
        self.work_dir = folder / "work"
        self.work_dir.mkdir()
        (folder / LOGS).mkdir(exist_ok=True)
        self._outputs: dict[str, dict[str, Any]] = defaultdict(dict)
        self.details: dict[str, dict[str, str]] = defaultdict(dict)
        self.descriptions: dict[str, Description] = {}
        self._builds: dict[str, dict[str, float]] = defaultdict(dict)
        self._start_seconds: dict[str, float] = {}
        self.timings: dict[str, Timing] = {}
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()  # the timer's thread must not save a half-made change
        self._began = self._next_save = time.monotonic()
        self.save()

    def expect(self, tests: Sequence[str], issues: list[KnownIssue]) -> None:
        if self.run.tests:
            return
        self.run.tests = {test: self._new_result(test) for test in tests}
        version = self.run.runtime.version if self.run.runtime else ""
        self.run.known_issues = [issue.as_recorded(version, tests) for issue in issues]
        self.save()

    def _new_result(self, test: str) -> Result:
        if (it := self.descriptions.get(test)) is None:
            return Result(area_of(test))
        return Result(area_of(test), [], it.needs, it.setup, it.service, it.own_input)

    def add_problem(self, kind: str, message: str, signature: str = "") -> None:
        problem = Problem(kind, redact(message), signature or kind)
        if problem not in self.run.problems:
            self.run.problems.append(problem)
            self.save()

    def add_attempt(self, test: str, attempt: Attempt, log: str, calls: str = "") -> None:
        """Record a finished test, its output and its calls. Add its worker's notes first."""
        with self._lock:
            attempts = self.run.tests.setdefault(test, Result(area_of(test))).attempts
            attempt.outputs = redact_data(self._outputs.pop(test, {}))
            attempt.details = redact_data(self.details.pop(test, {}))
            log = log or ("The test printed nothing.\n" if calls else "")
            attempt.log = self.keep_log(f"{test}-{len(attempts) + 1}", log)
            if calls:
                (self.folder / attempt.log).with_suffix(".calls.jsonl").write_text(calls)
                store_archives(calls, self.folder / LOGS)
            attempts.append(attempt)
            self.timings[test] = self._timing(test, attempt)
            self._save_soon()

    def _timing(self, test: str, attempt: Attempt) -> Timing:
        start, builds = self._start_seconds.pop(test, 0.0), self._builds.pop(test, {})
        never_began = attempt.in_start or attempt.signature in ("not-run", NOT_STARTED)
        ran = (attempt.outcome is Outcome.PASSED or attempt.outcome.failing) and not never_began
        return Timing(max(0.0, attempt.seconds - start - sum(builds.values())), start, builds, ran)

    def save_timings(self) -> None:
        """For benchmarks/schedule.py, which replays them."""
        tests = (test for test in self.descriptions if test in self.timings)
        entries = {test: [self.descriptions[test], self.timings[test]] for test in tests}
        write_json(self.work_dir / TIMINGS, entries)

    def _save_soon(self) -> None:
        """It does not wait for the next result, since the next test may hang."""
        if (delay := self._next_save - time.monotonic()) <= 0:
            self.save()
        elif self._timer is None:
            self._timer = threading.Timer(delay, self.save)
            self._timer.daemon = True
            self._timer.start()

    def keep_log(self, name: str, text: str) -> str:
        """The copy's path within the run folder, or "" if nothing was printed."""
        if not text:
            return ""
        readable = re.sub(r"[^A-Za-z0-9_.]+", "-", name.rpartition(".py::")[2])[:100]
        path = f"{LOGS}/{readable}-{short_digest(name)[:8]}.log"
        (self.folder / path).write_text(text, encoding="utf-8")
        return path

    def add_notes(self, notes: list[dict[str, Any]]) -> None:
        with self._lock:
            for note in notes:
                self._add_note(note.pop("kind"), note)

    def _add_note(self, kind: str, note: dict[str, Any]) -> None:
        if kind == "output":
            self._outputs[note["test"]][note["name"]] = note["value"]
        elif kind == "details":
            self.details[note["test"]] |= note["details"]
        elif kind == "model":
            self._add_model(note["name"], note["digest"])
        elif kind == "collected":
            self._add_collected(decode(Collected, note["collected"]))
        elif kind == "build":
            self.run.builds.append(span := Span(**note["span"]))
            self._builds[note["test"]][span.name] = span.seconds
        else:
            self.run.starts.append(span := Span(**note["span"]))
            self._start_seconds[note["test"]] = span.seconds

    def _add_collected(self, collected: Collected) -> None:
        self.descriptions = collected.tests
        self.run.left_out, self.run.extended_off = collected.left_out, collected.extended_off
        self.run.inputs |= collected.inputs
        for problem in collected.problems:
            self.add_problem(problem.kind, problem.message)

    def _add_model(self, name: str, digest: str) -> None:
        if self.run.models.setdefault(name, digest) != digest:
            self.add_problem("different-weights", f"the workers' weights for {name} differ")

    def save(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            now = time.monotonic()
            self.run.seconds = round(now - self._began, 3)
            save_run(self.run, self.folder)
            self._next_save = now + (time.monotonic() - now) / _SHARE_OF_TIME
