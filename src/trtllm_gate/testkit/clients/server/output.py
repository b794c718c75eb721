"""What a server prints, on its way into the test's log."""

import os
import threading
from collections.abc import Callable

_STANDARD_ERROR = 2


class ServerOutput:
    """A pipe for the server to write to. Its lines can be read back, or censored."""

    def __init__(self) -> None:
        self.start: list[str] = []
        """The lines that it printed before it listened."""
        self.is_starting = True
        self.censor: Callable[[str], str] | None = None
        """It gives what may be shown of a line. Once set, it stays for the server's life."""
        reading, self.descriptor = os.pipe()
        self._thread = threading.Thread(target=self._copy, args=[reading], daemon=True)
        self._thread.start()

    def close(self) -> None:
        """After the server has ended."""
        os.close(self.descriptor)
        self._thread.join(timeout=2)

    def _copy(self, reading: int) -> None:
        with os.fdopen(reading, encoding="utf-8", errors="replace") as pipe:
            for line in pipe:
                if self.is_starting:
                    self.start.append(line)
                if shown := self.censor(line) if self.censor else line.rstrip("\n"):
                    os.write(_STANDARD_ERROR, f"{shown}\n".encode())
