"""`trtllm-gate run TARGET --out DIR [--repeat N] [--perf] [-- PYTEST_ARGS]`"""

import argparse

from trtllm_gate.commands.options import TARGETS, add_out_and_pytest_args
from trtllm_gate.commands.policy_file import with_services
from trtllm_gate.records.perf import load_samples
from trtllm_gate.records.summary import label_of, outcome_counts
from trtllm_gate.reports import single_run
from trtllm_gate.runner.launch import Launch
from trtllm_gate.runner.measure import measure
from trtllm_gate.storage.folders import exclusive
from trtllm_gate.targets import parse_runtime
from trtllm_gate.util.console import say
from trtllm_gate.util.errors import ExitStatus
from trtllm_gate.verdict.judge import status_alone

_WORDS = {
    ExitStatus.PASS: "PASS",
    ExitStatus.BLOCKED: "FAILED",
    ExitStatus.INCONCLUSIVE: "INCONCLUSIVE",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help=TARGETS)
    add_out_and_pytest_args(parser, "the run folder to write")
    parser.add_argument("--perf", action="store_true", help="also measure speed and memory")


def run(args: argparse.Namespace) -> ExitStatus:
    target = parse_runtime(args.target)
    launch = Launch(target, args.out, with_services(args), args.repeat, args.verbose)
    with exclusive(launch.folder):
        launch.check_folder(args.perf)
        say(f"Running the suite on {target}")
        record = launch.run(to_reuse=not args.perf)
        if args.perf and record.runtime:
            measure({launch.folder: target}, args.pytest_args)
    say(f"\n{single_run.render(record, args.out)}\n")
    status = status_alone(record)
    if args.perf and status is ExitStatus.PASS and not load_samples(launch.folder).metrics:
        say("trtllm-gate: --perf measured nothing")
        status = ExitStatus.INCONCLUSIVE
    say(f"{_WORDS[status]}{label_of(record.kind)}: {outcome_counts(record)}. Saved in {args.out}")
    return status
