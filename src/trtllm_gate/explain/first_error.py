"""The first real error of a log, whether or not its text is known."""

import re
from dataclasses import dataclass

from trtllm_gate.explain.blocks import Block, matching_lines
from trtllm_gate.explain.lines import Line, Weight, own_words, read_lines

# Some releases print no line feed after their version, so the next message follows at once.
_RELEASE = re.compile(
    r"TensorRT[- ]LLM version: (\d{1,3}(?:(?:\.|\.?(?:rc|a|b|post|dev))\d{1,12}){1,6})"
)
_VERSION = "LLM version: "
# An RE2 pattern. Most lines hold none of these, and need no closer look.
_WORTH_READING = (
    r"error|exception|failed|failure|fatal|critical|\[[ef]\]|\b[ef]\d{4} [\d:.]+ |unable to"
    r'|traceback|file "|signal|segmentation fault|kill|abort|not enough slots|this job are already'
    r"|run as root|direct launched|illegal instruction|double free|free\(\)|panicked|hang detected"
    r"|undefined reference|not found|no such file|exit code|nccl warn|terminate called|what\(\)"
    r"|interrupt|unavailable:|\bld(?:\.\w+)?:|: \*\*\*|mpirun|brokenprocess|no loaded version"
    r"|invalid input shape|llm version: "
)
_FRAME = re.compile(r'File "([^"]+)", line \d+')
_TRACEBACK = "Traceback (most recent call last)"
# The end of a traceback, where the name need not say Error: queue.Full, StopIteration.
_ANY_EXCEPTION = re.compile(r"(?:(?:\w+\.)+[A-Z]|[A-Z][a-z]+[A-Z])[a-z]\w*(?:: |$)")
_CODE = re.compile(r"raise |assert |except |logger\.\w+\(|print\(|f?[\"']|-*> ?\d+ |\d+ {2,}|#")
# Programs catch these as a matter of course, and then raise what they have to say.
_ROUTINE = re.compile(r"(?:\w+\.)*(?:KeyError|StopIteration|StopAsyncIteration|Empty)\b")
_GOES_ON = re.compile(r"(?::|validation errors? for \S+)$")
_LINES_OF_DETAIL = 2
_LINES_TO_ECHO = 400  # how long after an error its traceback is still looked for


@dataclass
class TracebackFrame:
    """A place in a traceback, within the tensorrt_llm package."""

    file: str
    code: str = ""


@dataclass
class Sighting:
    line: int  # from 1
    text: str
    message: str  # never for showing, since it may hold a secret
    weight: Weight
    rank: int | None = None
    frame: TracebackFrame | None = None


@dataclass
class _Traceback:
    rank: int | None = None
    harmless: bool = False  # Python or the program said that it went on regardless
    frame: TracebackFrame | None = None
    awaiting_code: TracebackFrame | None = None


class ErrorFinder:
    """Give it each block in turn. It keeps the first line of the highest weight."""

    def __init__(self) -> None:
        self.best: Sighting | None = None
        self.release: str | None = None
        self._traceback: _Traceback | None = None
        self._next_is_harmless = False
        self._best_was_handled = False
        self._detail_wanted = 0
        self._patience = 0  # how many more lines an unfinished traceback is followed for

    def read(self, block: Block) -> Block:
        """Read the lines that may matter, and pass the block on."""
        at = self._follow(block, 0)
        for index, _ in matching_lines(self._pattern(block.first_line), block.data):
            if index >= at:
                self._patience = _LINES_TO_ECHO
                self._read_parts(block, index)
                at = self._follow(block, index + 1)
        return block

    def _pattern(self, number: int) -> str:
        return _WORTH_READING if self._is_open(number) else _VERSION

    def _is_open(self, number: int) -> bool:
        """Whether a line with this number can still change the answer."""
        best = self.best
        return not (best and best.weight is Weight.REAL and number > best.line + _LINES_TO_ECHO)

    def _follow(self, block: Block, index: int) -> int:
        """Any line may go on with a traceback or a message. Gives the first that does not."""
        while (self._traceback or self._detail_wanted) and self._patience and index < len(block):
            self._patience -= 1
            self._read_parts(block, index)
            index += 1
        return index

    def _read_parts(self, block: Block, index: int) -> None:
        number = block.first_line + index
        for raw in block.parts(index):
            settled = self.best is not None and self.best.weight is Weight.REAL
            # A log of several runs names several releases. The last before the error is the one.
            if _VERSION in raw and not (settled and self.release):
                found = _RELEASE.search(raw)
                self.release = found[1] if found else self.release
            for line in read_lines(raw) if self._is_open(number) else ():
                self._read_line(number, line)

    def _read_line(self, number: int, line: Line) -> None:
        if self._follows_traceback(line):
            self._detail_wanted = 0
        elif self._traceback and (line.is_exception or _ANY_EXCEPTION.match(line.message)):
            self._end_traceback(number, line, self._traceback)
        elif self.best and self._detail_wanted and not line.level:
            self.best.text += f"\n  {line.text}"  # indented, so that a block of secrets shows
            self._detail_wanted -= 1
        elif not _CODE.match(line.text):
            self._detail_wanted = 0
            self._offer(Sighting(number, line.text, line.message, line.weight, line.rank))

    def _follows_traceback(self, line: Line) -> bool:
        """Take note of a line that is part of a traceback, short of its exception."""
        if line.message.startswith(("Exception ignored", "--- Logging error")):
            self._next_is_harmless = True
        elif line.message.startswith("During handling of the above exception"):
            self._best_was_handled = bool(self.best and _ROUTINE.match(self.best.message))
        elif _TRACEBACK in line.text:
            harmless = self._next_is_harmless or line.level == "calm"
            self._traceback, self._next_is_harmless = _Traceback(line.rank, harmless), False
        elif frame := _FRAME.match(line.message):
            self._traceback = self._traceback or _Traceback(line.rank)
            _, package, rest = frame[1].replace("\\", "/").rpartition("tensorrt_llm/")
            place = TracebackFrame(package + rest)
            # Python shows no code for <stdin>, <string> and frozen modules.
            self._traceback.awaiting_code = None if frame[1].startswith("<") else place
            if package:
                self._traceback.frame = place
        elif self._traceback and self._traceback.awaiting_code:
            frame_above, self._traceback.awaiting_code = self._traceback.awaiting_code, None
            # The file may be gone, and another process may write between the two lines.
            if line.is_exception or line.text.startswith("["):
                return False
            frame_above.code = line.message
        else:
            return False
        return True

    def _end_traceback(self, number: int, line: Line, traceback: _Traceback) -> None:
        self._traceback = None
        weight = Weight.WRAPPER if line.weight is Weight.WRAPPER else Weight.REAL
        if traceback.harmless:
            weight = Weight.DOUBTFUL
        rank = traceback.rank if line.rank is None else line.rank
        sighting = Sighting(number, line.text, line.message, weight, rank, traceback.frame)
        words = own_words(line.message)
        if self.best and self.best.frame is None and words and words in self.best.text:
            self.best.frame = traceback.frame  # the error was logged first, and this is its echo
        if self._best_was_handled and weight is Weight.REAL:
            self.best = None
        self._best_was_handled = False
        self._offer(sighting)

    def _offer(self, sighting: Sighting) -> None:
        if sighting.weight > (self.best.weight if self.best else Weight.NONE):
            self.best = sighting
            self._detail_wanted = _LINES_OF_DETAIL if _GOES_ON.search(sighting.text) else 0
