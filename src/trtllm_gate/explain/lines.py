"""What one line of a log says: its level, its message, and whether that is an error of its own."""

import json
import re
from dataclasses import dataclass
from enum import IntEnum

from trtllm_gate.explain.windows import without_prefix


class Weight(IntEnum):
    """How well a line can stand for the failure."""

    NONE = 0
    DOUBTFUL = 1  # it may have been handled
    WRAPPER = 2  # it says only that something else failed
    REAL = 3


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_ERROR_LEVEL = (
    r"\[(?:E|F|ERROR|FATAL|CRITICAL|[Ee]rror)\]|\b[EF]\d{4} [\d:.]+ +\d+ \S+\]"
    r"|(?<![\w'\"=.-])(?:ERROR|FATAL|CRITICAL)\b(?![\"'=])|level=(?:error|fatal)"
)
_CALM_LEVEL = (
    r"\[(?:[WIVD]|[Ww]arn(?:ing)?|info|debug)\]|\b[WI]\d{4} [\d:.]+ +\d+ \S+\]"
    r"|(?<!NCCL )(?<![\w=])(?:WARN|WARNING|INFO|DEBUG|TRACE)\b|[Ww]arning:"
)
_LEVEL = re.compile(f"(?P<error>{_ERROR_LEVEL})|{_CALM_LEVEL}")
_LEVEL_WITHIN, _LONGEST_LINE = 200, 1 << 14  # characters
# What loggers put between the level and the message: dates, places and their own names.
_AFTER_LEVEL = re.compile(
    r"(?:[\]:|\"-]|\s+|\[(?!Errno|json)[^\]]{0,60}\]|\d[\d:.,/-]{4,}|\S{1,60}\.py:\d+)*"
)
_EXCEPTION_NAME = r"(?:\w+\.)*(?:[A-Z]\w*?)?(?:Error|Exception)"
_EXCEPTION = re.compile(rf"{_EXCEPTION_NAME}(?::(?!:)|$)")
_UNMARKED_ERROR = _any_of(
    r"^what\(\):|^Unhandled exception|UNAVAILABLE: ",
    r"^(?:\S+: ){0,3}(?:[Ff]atal )?(?:[Ee]rror|fatal)(?: \w+)?: ",
    r"^(?:\w+ ){1,3}(?:Error|error|failure):",
    r"^(?:CUDA|Cuda|CMake|NCCL|MPI|Fatal|Internal)(?: \w+)? (?:Error|error|failure) (?:at|in) ",
    r"^\S*\bld(?:\.\w+)?:",  # the linker marks only its warnings
    r"^Error (?:in|while|during|occurred|response|loading|executing)\b",
    rf"(?<=[:\]] )(?=\w+(?:\.\w+)*(?:Error|Exception): ){_EXCEPTION_NAME}: ",
    r"[Aa]ssertion (?:failed|[`'].{0,300}' failed|`.{0,300}` failed)",
    r"Failed[,:] (?:NCCL|Cuda|MPI) error|NCCL WARN (?:Error|Cuda failure|Duplicate GPU)",
    r"An error occurred in MPI_|not enough slots available|allocated for this job are already",
    r"has detected an attempt to run as root|appears to have been direct launched",
    r"Segmentation fault|Bus error|Illegal instruction|Floating point exception|Caught signal \d",
    r"Fatal Python error|Signal \(\d+\) received|double free or corruption|free\(\): invalid",
    r"(?:^|\d +)Killed\b|OOMKilled|oom[-_]kill|panicked at|undefined reference to",
    r"command not found$|symbol lookup error|error while loading shared|: No such file or \w+$",
)
_WRAPPER = _any_of(
    r"Executor worker (?:returned error|died)|Executing (?:TRT engine|model) failed",
    r"terminate called|MPI_ABORT was invoked|mpirun (?:noticed|detected) that|Signal: Aborted",
    r"Aborted(?: \(core dumped\)|$)|Process received signal|Hang detected, shutting down",
    r"ChildFailedError|CalledProcessError|BrokenProcessPool|failed \(exitcode|KeyboardInterrupt",
    r"Process completed with exit code|srun: error: |Job failed: |Exception in ASGI application",
    r"failed to load all models|which has no loaded version|Internal Server Error",
    r"HTTP(?:Exception|Error): 50\d|APIConnectionError|_RemoteTraceback|Sending shutdown signal",
    r"Engine building failed|subprocess-exited-with-error|make(?:\[\d+\])?: \*\*\*",
    r"metadata-generation-failed|Failed building wheel for|ERROR: failed to solve",
    r"because of the following error|Failed to deserialize cuda engine|Invalid input shape",
)
_HARMLESS = _any_of(
    r"Unable to register cu\w+ factory|computation placer already registered",
    r"pip's dependency resolver does not|but not documented|cannot be preloaded",
)
_HANDLED = re.compile(
    r"(?i)skipping tactic|fall(?:ing|s)? ?back to|will retry|retrying|ignor(?:ed|ing)"
)
_UNMARKED_FAILURE = re.compile(r"(?i)^(?:failed|unable) to |^\S+ failed\b")
# Words that a catcher puts before the message of what it caught.
_LEAD_IN = _any_of(
    r"Failed to initialize executor(?: on rank \d+)?:?",
    r"Error in (?:event loop|thread \S+):?",
    r"Encountered an error (?:in|when) [\w ]{1,40}:",
    r"\[TensorRT-LLM\] ?\[ERROR\](?:\[\d+\])?|Assertion failed:|what\(\):",
    r"(?:tensorrt_llm::\S+Exception):",
    rf"{_EXCEPTION_NAME}:",
)
_RANK = _any_of(
    r"\[(?i:rank) ?(\d{1,6})\]",
    r"\[ERROR\]\[(\d{1,6})\]",
    r"\[\d+,(\d{1,6})\]<std",
    r"\b(?:on |process )rank (\d{1,6})\b",
    r"\brank[=_](\d{1,6})\b",
    r"^ *(\d{1,4}): ",  # srun --label
)


@dataclass(frozen=True)
class Line:
    text: str  # without the prefixes of launchers
    message: str  # without the logger's either
    level: str  # "error", "calm" or ""
    rank: int | None

    @property
    def is_exception(self) -> bool:
        return bool(_EXCEPTION.match(self.message))

    @property
    def weight(self) -> Weight:
        if self.level == "calm" or _HARMLESS.search(self.text):
            return Weight.NONE
        if _WRAPPER.search(self.text):
            return Weight.WRAPPER
        if self.is_exception:
            return Weight.REAL
        if self.level == "error" or _UNMARKED_ERROR.search(self.message):
            if _HANDLED.search(self.message):
                return Weight.DOUBTFUL
            has_words = re.search(r"\w", own_words(self.message))
            return Weight.REAL if has_words else Weight.WRAPPER
        return Weight.DOUBTFUL if _UNMARKED_FAILURE.search(self.message) else Weight.NONE


def read_lines(raw: str) -> list[Line]:
    """One line of a file holds several if progress bars or escaped line feeds are in it."""
    text = _from_json(raw)
    if "Traceback" in text:
        text = text.replace("\\n", "\n").replace('\\"', '"')
    return [_line(part[:_LONGEST_LINE]) for part in text.splitlines() if part.strip()]


def own_words(message: str) -> str:
    """`message` without the words of those who caught it and passed it on."""
    message = message.strip()
    while lead_in := _LEAD_IN.match(message):
        message = message[lead_in.end() :].lstrip()
    return message


def _line(raw: str) -> Line:
    text = without_prefix(raw).strip()
    found = _RANK.search(raw)
    rank = int(found[found.lastindex or 0]) if found else None
    level = _LEVEL.search(text, 0, _LEVEL_WITHIN)
    if level is None or _EXCEPTION.match(text):
        return Line(text, text, "", rank)
    message = _AFTER_LEVEL.sub("", text[level.end() :], count=1)
    return Line(text, message, "error" if level["error"] else "calm", rank)


def _from_json(raw: str) -> str:
    """Docker and structured loggers write each line as an object."""
    if not raw.startswith('{"'):
        return raw
    try:
        record = json.loads(raw)
    except (ValueError, RecursionError):
        return raw
    message = next((record[key] for key in ("log", "message", "msg") if key in record), raw)
    level = next((record[key] for key in ("level", "levelname", "severity") if key in record), "")
    return f"{str(level).upper()} {message}".lstrip()
