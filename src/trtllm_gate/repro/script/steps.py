"""Making the calls, in a child process, and noting what each one gets."""

import importlib.util
import json
import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Data = dict[str, Any]
HERE = Path(__file__).resolve().parent
EVENTS_VARIABLE = "REPRO_EVENTS"

_changed = threading.Condition()
_progress: dict[str, float] = {}  # by request: its tokens or chunks so far; infinite at its end


def report(**event: Any) -> None:
    """Tell the parent process, which takes a long silence for a hang."""
    with _changed, Path(os.environ[EVENTS_VARIABLE]).open("a") as file:
        file.write(json.dumps(event) + "\n")


def note_progress(name: str, count: float) -> None:
    with _changed:
        _progress[name] = count
        _changed.notify_all()
        report(progress=name)


def note_answer(name: str, answer: Data) -> None:
    report(name=name, answer=answer)
    note_progress(name, float("inf"))


def error_answer(error: BaseException) -> Data:
    return {"error": type(error).__name__, "message": str(error)}


@contextmanager
def step(*names: str) -> Iterator[None]:
    """If the block raises, that is the answer to these requests, and the script goes on."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        for name in names:
            note_answer(name, error_answer(error))


def wait(*names: str, until: float = float("inf")) -> None:
    """Wait for these requests to end, or to have so many tokens."""
    report(waiting=names)
    with _changed:
        _changed.wait_for(lambda: all(_progress.get(name, 0) >= until for name in names))
    report(waiting=[])


def array(file: str, dtype: str = "", device: str = "") -> Any:
    """A NumPy array, or a torch tensor if it has a device."""
    import numpy as np
    import torch

    values = np.load(HERE / file)
    if not device:
        return values
    device = device if torch.cuda.is_available() else "cpu"
    return torch.from_numpy(values).to(device, getattr(torch, dtype))


def assigned(made: Any, **attributes: Any) -> Any:
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def either(*spellings: Data) -> Data:
    """The first spelling of an option that the installed release has a field for."""
    spec = importlib.util.find_spec("tensorrt_llm")
    files = Path(spec.origin).parent.glob("llmapi/*.py") if spec and spec.origin else ()
    source = "".join(file.read_text(errors="replace") for file in files)
    known = (it for it in spellings if all(f"\n    {name}: " in source for name in it))
    return next(known, spellings[0])
