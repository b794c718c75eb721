"""Reading part of a log of any size, with secrets removed."""

from pathlib import Path

from trtllm_gate.util.redact import redact

KEPT_LOG_BYTES = 2 << 20


def excerpt(path: Path, start: int, end: int, limit: int) -> str:
    """That part of the log, redacted. Of more than `limit` bytes, the middle is left out."""
    if end - start <= limit:
        return redact(_read(path, start, end))
    head, tail = _read(path, start, start + limit // 2), _read(path, end - limit // 2, end)
    # Whole lines only: half a secret would not be recognised.
    head, tail = head.rpartition("\n")[0], tail.partition("\n")[2]
    return redact(f"{head}\n[... about {end - start - limit} bytes left out ...]\n{tail}")


def _read(path: Path, start: int, end: int) -> str:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(max(0, end - start)).decode(errors="replace")
