"""TensorRT's logger. Most of its refusals are a line here and a false result, not an exception."""

import os
import time

_KINDS = {1: "Serialization", 3: "API Usage Error", 4: "API Usage Error", 7: "Internal Error"}


class Logger:
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = range(5)

    def __init__(self, min_severity: int = WARNING) -> None:
        self.min_severity = min_severity


def log_error(call: str, code: int, reason: object) -> None:
    """Writes to the file descriptor, as native code does."""
    now = time.strftime("%m/%d/%Y-%H:%M:%S")
    line = f"[{now}] [TRT] [E] {call}: Error Code {code}: {_KINDS[code]} ({reason})\n"
    os.write(2, line.encode())
