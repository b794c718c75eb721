"""TensorRT's logger. Most of its refusals are a line here and a false result, not an exception."""

import enum
import os
import time


class Severity(enum.IntEnum):
    INTERNAL_ERROR = 0
    ERROR = 1
    WARNING = 2
    INFO = 3
    VERBOSE = 4


class Logger:
    Severity = Severity
    INTERNAL_ERROR, ERROR, WARNING, INFO, VERBOSE = Severity

    def __init__(self, min_severity: int = WARNING) -> None:
        self.min_severity = min_severity


def log_error(message: str) -> None:
    """Writes to the file descriptor, as native code does."""
    os.write(2, f"[{time.strftime('%m/%d/%Y-%H:%M:%S')}] [TRT] [E] {message}\n".encode())
