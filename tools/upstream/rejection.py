"""Running a tree's code, and saying why it refused."""

import io
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any
from unittest.mock import patch

SPARE_TENSORS = "Provided but not"
WRONG_DTYPE = "Parameter was initialized as"
MAX_LENGTH = 400


def rejection(action: Callable[[], object]) -> str | None:
    printed = io.StringIO()
    try:
        with redirect_stderr(printed):
            action()
    except SystemExit as end:  # argparse has printed its reason
        return (printed.getvalue().strip() or f"exit {end.code}").splitlines()[-1][:MAX_LENGTH]
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        said = " ".join(f"{type(error).__name__}: {error}".split())[:MAX_LENGTH]
        return f"{said} ({last.filename}:{last.lineno})"
    return None


def strict_rejection(trtllm: Any, action: Callable[[], object], *fatal: str) -> str | None:
    """Upstream only warns of some mistakes. Those that begin with one of `fatal` count too."""
    with patch.object(trtllm.logger, "warning") as warning:
        reason = rejection(action)
    warnings = (" ".join(map(str, call.args)) for call in warning.call_args_list)
    return reason or next((said[:MAX_LENGTH] for said in warnings if said.startswith(fatal)), None)
