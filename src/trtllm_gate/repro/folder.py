"""All the files of one bug report."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trtllm_gate.records.run import Attempt
from trtllm_gate.repro import kept
from trtllm_gate.repro.assembly import script_text
from trtllm_gate.repro.calls import CallLog
from trtllm_gate.repro.code import calls_function
from trtllm_gate.repro.failure import describe
from trtllm_gate.repro.requests import requests_of
from trtllm_gate.repro.script.steps import Data
from trtllm_gate.repro.values import Writer

PrivateRequest = Callable[[str, str], tuple[str, Data]]
"""From a service's request's place and way of sending, its path on the server and its body."""
_WITHHELD = (
    "The test sent a service's own requests, which are private and were left out. To include"
    " them, run `trtllm-gate repro` again with `--requests FILE`."
)


@dataclass
class Reproduction:
    files: dict[str, bytes] = field(default_factory=dict)  # by their paths within the folder
    failure: Data = field(default_factory=dict)
    calls: str = ""  # the source of that function
    builds: dict[str, list[str]] = field(default_factory=dict)  # the flags for each checkpoint
    missing: list[str] = field(default_factory=list)
    """Paths of the run's machine that the script needs, and that the run folder does not hold."""

    @property
    def can_judge(self) -> bool:
        return any(self.failure[name] for name in ("is_abrupt", "promises", "fields"))


def reproduce(
    attempt: Attempt, log: CallLog, logs: Path, private: PrivateRequest | None
) -> Reproduction:
    made, setup = Reproduction(failure=describe(attempt, log)), log.setup
    folders = _add_models(made, log, logs)
    paths = {path: f"str(HERE / {folder!r})" for path, folder in folders.items()}
    for part, checkpoint in setup.get("checkpoints", {}).items():
        if checkpoint in folders:
            made.builds[part], paths[setup["folders"][part]] = (
                setup["flags"][part],
                f"{part}_engine",
            )
    for call in log.calls if "encoder" in made.builds else ():
        if call.entry.get("keywords", {}).get("is_enc_dec"):  # it takes the folder around the two
            paths[call.entry["arguments"][0]] = "str(Path(decoder_engine).parent)"
    setup["builds"] = list(made.builds)
    _fill_in_private_requests(log, private)
    writer = Writer(paths)
    by_call = {call.name: dict(requests_of(call, writer.file_of)) for call in log.calls}
    requests = {name: it for each in by_call.values() for name, it in each.items()}
    for name in {call.cancels for call in log.calls} & requests.keys():
        requests[name]["is_cancelled"] = True
    failure = made.failure
    names = {call: list(each) for call, each in by_call.items()}
    made.calls = calls_function(log, writer, names, attempt.signature, failure["is_abrupt"])
    made.missing = sorted(
        {it for call in log.calls for it in kept.paths_in(call.entry)} - paths.keys()
    )
    made.missing = [path for path in made.missing if repr(path) in made.calls]
    failure |= {
        "version": setup.get("version", ""),
        "requests": requests,
        "reference": folders.get(setup.get("reference", ""), ""),
        "tolerance": setup.get("tolerance", 0.25),
        "obstacle": _WITHHELD if failure["is_private"] and not private else "",
    }
    script = script_text(made.calls, judges_values=bool(failure["promises"] or failure["fields"]))
    made.files |= writer.files | {
        "repro.py": script.encode(),
        "failure.json": json.dumps(failure).encode(),
    }
    return made


def _add_models(made: Reproduction, log: CallLog, logs: Path) -> dict[str, str]:
    """Unpack the run's archives. Gives each one's folder here, by its path during the run."""
    setup = log.setup
    roles = {path: f"checkpoints/{part}" for part, path in setup.get("checkpoints", {}).items()}
    roles |= dict.fromkeys(
        (setup.get("reference"), setup.get("folders", {}).get("decoder")), "model"
    )
    folders = {}
    for number, (path, archive) in enumerate(log.kept.items()):
        if (logs / archive).is_file():
            folder = folders[path] = roles.get(path, f"other-{number}")
            made.files |= {
                f"{folder}/{name}": it for name, it in kept.contents(logs / archive).items()
            }
    return folders


def _fill_in_private_requests(log: CallLog, private: PrivateRequest | None) -> None:
    for call in (call for call in log.calls if call.entry["kind"] == "private"):
        place = call.entry["place"]
        path, body = private(place, call.entry["way"]) if private else ("/", f"withheld: {place}")
        call.entry["arguments"] = ["POST", path, _as_logged(body)]


def _as_logged(value: Any) -> Any:
    if isinstance(value, dict):
        return {"dict": [[key, _as_logged(it)] for key, it in value.items()]}
    return list(map(_as_logged, value)) if isinstance(value, list) else value
