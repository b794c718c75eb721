"""`trtllm-gate run TARGET --out DIR [-- PYTEST_ARGS]`"""

import argparse

from trtllm_gate.errors import ExitStatus
from trtllm_gate.gate.launch import Launch
from trtllm_gate.gate.options import TARGETS, add_out_and_pytest_args, interrupted
from trtllm_gate.gate.verdict import status_alone
from trtllm_gate.summary import outcome_counts
from trtllm_gate.targets import parse_runtime

_WORDS = {
    ExitStatus.PASS: "PASS",
    ExitStatus.BLOCKED: "FAILED",
    ExitStatus.INCONCLUSIVE: "INCONCLUSIVE",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help=TARGETS)
    add_out_and_pytest_args(parser, "the run folder to write")


def run(args: argparse.Namespace) -> ExitStatus:
    target = parse_runtime(args.target)
    try:
        record = Launch(target, args.out, args.pytest_args).run()
    except KeyboardInterrupt:
        return interrupted()
    status = status_alone(record)
    simulated = " (SIMULATED)" if record.runtime and record.runtime.simulated else ""
    print(f"{_WORDS[status]}{simulated}: {outcome_counts(record)}. Saved in {args.out}")
    return status
