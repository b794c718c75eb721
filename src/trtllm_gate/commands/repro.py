"""`trtllm-gate repro RUN TEST --out DIR`: a bug report that runs without this project."""

import argparse
from pathlib import Path

from trtllm_gate.records.run import Attempt, Run, load_run
from trtllm_gate.repro.calls import SUFFIX, CallLog, read_calls
from trtllm_gate.repro.folder import PrivateRequest, reproduce
from trtllm_gate.repro.issue import issue_text, limits
from trtllm_gate.repro.script.steps import Data
from trtllm_gate.repro.values import UnwritableError
from trtllm_gate.runner.script import run_script
from trtllm_gate.services.features import PATHS
from trtllm_gate.services.request_file import read_requests
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.folders import LOGS, Earlier, refuse_foreign, reserve_files, writing_to
from trtllm_gate.targets import parse_runtime
from trtllm_gate.util.console import warn
from trtllm_gate.util.errors import ExitStatus, InputError, suggestion

_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder, as gate/candidate")
    parser.add_argument(
        "test", metavar="TEST", help="a failed test's id, or a part that only it has"
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="the report's folder"
    )
    private = "the service's file of requests; those that the test sent go into the report"
    parser.add_argument("--requests", metavar="FILE", type=Path, help=private)
    tried = "then run the script on this target, and exit with its status"
    parser.add_argument("--try", dest="target", metavar="TARGET", help=tried)


def run(args: argparse.Namespace) -> ExitStatus:
    target = args.target and parse_runtime(args.target)
    record = load_run(args.folder)
    test, attempt = _failure(record, args.test, args.folder)
    log = _calls(args.folder, test, attempt)
    try:
        made = reproduce(
            attempt, log, args.folder / LOGS, args.requests and _private(args.requests, log)
        )
    except UnwritableError as error:
        warn(f"no script can repeat {test}: {error}")
        return ExitStatus.INCONCLUSIVE
    _write(
        args.out,
        {**made.files, "issue.md": issue_text(record, test, attempt, log.setup, made).encode()},
    )
    print(f"Wrote {args.out / 'repro.py'} and {args.out / 'issue.md'}.", *limits(made), sep="\n")
    if not target:
        return ExitStatus.PASS
    status = run_script(target, args.out / "repro.py", cache_root())
    return ExitStatus(status) if status in list(ExitStatus) else ExitStatus.INCONCLUSIVE


def _failure(record: Run, written: str, folder: Path) -> tuple[str, Attempt]:
    tests = [written] if written in record.tests else [it for it in record.tests if written in it]
    if not tests:
        raise InputError(
            f"{folder} has no test {written!r}. {suggestion(written, record.tests)}"[:600]
        )
    failed = {
        test: attempts[0]
        for test in tests
        if (attempts := [it for it in record.tests[test].attempts if it.outcome.failing])
    }
    if not failed:
        raise InputError(f"{written} did not fail in {folder}")
    if len(failed) > 1:
        some = "".join(f"\n  {test}" for test in list(failed)[:_SHOWN])
        raise InputError(f"{written!r} fits {len(failed)} failed tests. Give one, such as:{some}")
    return failed.popitem()


def _calls(folder: Path, test: str, attempt: Attempt) -> CallLog:
    path = (folder / LOGS / Path(attempt.log or "none").name).with_suffix(SUFFIX)
    log = read_calls(path) if path.is_file() else CallLog()
    if not log.calls:
        raise InputError(
            f"{folder} has no calls of {test}. It failed before it made any, or it calls the"
            " runtime itself, or the run is from trtllm-gate 0.1.0 and must be made again."
        )
    return log


def _private(path: Path, log: CallLog) -> PrivateRequest:
    from trtllm_gate.testkit.replay.shortening import body_to_send

    wanted = {call.entry.get("place") for call in log.calls}
    saved = {request.place: request for request in read_requests(path) if request.place in wanted}

    def request(place: str, way: str) -> tuple[str, Data]:
        if place not in saved:
            raise InputError(f"{path} has no request at {place}; give the file that the run had")
        return f"/v1{PATHS[saved[place].endpoint]}", body_to_send(saved[place], way, "model")

    return request


def _write(folder: Path, files: dict[str, bytes]) -> None:
    names = sorted({name.partition("/")[0] for name in files})
    refuse_foreign(folder, names)
    earlier = Earlier(folder, names)
    reserve_files(folder, names)
    with writing_to(folder):
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    earlier.remove()
