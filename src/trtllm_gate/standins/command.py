"""What the wheel's `trtllm-NAME` scripts do: `python -m trtllm_gate.standins.command NAME ...`."""

import atexit
import importlib
import os
import sys


def main() -> None:
    name = sys.argv[1]
    sys.argv[:2] = [f"trtllm-{name}"]
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # the first to be registered runs last
    try:
        sys.exit(importlib.import_module(f"tensorrt_llm.commands.{name}").main())
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            statuses.append(ending.code or 0)
        raise


def _leave_at_once(statuses: list[int]) -> None:
    """The release has shut down. Taking its modules apart would add half to the cost of a build."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


if __name__ == "__main__":
    main()
