"""Reading the TOML files that people write: recipes, known issues, policy."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trtllm_gate.util.errors import InputError, suggestion
from trtllm_gate.util.release_files import read_file
from trtllm_gate.util.text import decoded

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_BYTES = 1 << 20

Types = Mapping[str, type | tuple[type, ...]]


def read_toml(path: Path) -> dict[str, Any]:
    data = read_file(path, MAX_BYTES)
    try:
        return tomllib.loads(decoded(data).replace("\r\n", "\n").replace("\r", "\n"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:  # too long a number is a plain ValueError
        raise InputError(f"{path}: not valid TOML: {error}") from error


def check_table(table: Mapping[str, Any], where: str, required: Types, optional: Types) -> None:
    """Refuse unknown keys, missing keys and values of the wrong type."""
    allowed = {**required, **optional}
    for key, value in table.items():
        if key not in allowed:
            raise InputError(f"{where}: unknown key {key!r}. {suggestion(key, allowed)}")
        wanted = allowed[key]
        kinds = wanted if isinstance(wanted, tuple) else (wanted,)
        if type(value) not in kinds:
            names = " or ".join(kind.__name__ for kind in kinds)
            raise InputError(f"{where}: {key!r} must be {names}, not {value!r}")
    if missing := [key for key in required if key not in table]:
        raise InputError(f"{where}: missing key {missing[0]!r}")
