"""The user's recordings, as the 30-second pieces that Whisper takes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from trtllm_gate.testkit.models.audio import SAMPLE_RATE
from trtllm_gate.testkit.models.weights import Array
from trtllm_gate.util.errors import InputError
from trtllm_gate.util.walk import files_in

SECONDS = 30
SUFFIXES = (".wav", ".flac", ".mp3")
# Sound that would otherwise be left out without a word.
_OTHER_SUFFIXES = (".aac", ".aif", ".aiff", ".m4a", ".mp4", ".ogg", ".opus", ".webm", ".wma")


@dataclass(frozen=True)
class Clip:
    name: str
    path: Path
    start: int  # in seconds

    def samples(self) -> Array:
        """Mono, at 16 kHz."""
        with _opened(self.path) as file:
            file.seek(self.start * file.samplerate)
            channels = file.read(SECONDS * file.samplerate, dtype="float32", always_2d=True)
            samples: Array = soxr.resample(channels.mean(axis=1), file.samplerate, SAMPLE_RATE)
        return samples[: SECONDS * SAMPLE_RATE]


def find_clips(folder: Path) -> list[Clip]:
    names = (path.relative_to(folder) for path in files_in(folder))
    clips = [clip for name in names for clip in _pieces(folder / name, name.as_posix())]
    if not clips:
        raise InputError(f"{folder} holds no WAV, FLAC or MP3 file")
    return clips


def _pieces(path: Path, name: str) -> Iterator[Clip]:
    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise InputError(f"{path}: convert it to WAV, FLAC or MP3, or move it away")
    if path.suffix.lower() in SUFFIXES:
        for start in range(0, math.ceil(_seconds(path)), SECONDS):
            yield Clip(f"{name}@{start}s" if start else name, path, start)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    """Given a name, libsndfile takes macOS's `._NAME.mp3` for a part of the file, and fails."""
    with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
        yield file


def _seconds(path: Path) -> float:
    """All of it is decoded, since a header may promise more than a damaged file holds."""
    frames = 0
    try:
        with _opened(path) as file:
            while len(block := file.read(1 << 20, dtype="float32")):
                if not np.isfinite(block).all():
                    raise InputError(f"{path} has samples that are not numbers")
                frames += len(block)
    except (OSError, soundfile.SoundFileError) as error:
        reason = getattr(error, "error_string", error)
        raise InputError(f"{path} cannot be decoded: {reason}") from error
    # An encoder's padding after a full piece is not worth a piece of its own.
    if (seconds := float(frames / file.samplerate) - 0.1) <= 0:
        raise InputError(f"{path} holds no more than 0.1 s of sound")
    return seconds
