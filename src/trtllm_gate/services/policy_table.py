"""Finding the policy: `trtllm-gate.toml`, or `[tool.trtllm-gate]` in a `pyproject.toml`."""

from pathlib import Path
from typing import Any

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.tomlfile import Types, check_table, read_toml

_TOOL = "trtllm-gate"
_OWN_FILE, _PROJECT_FILE = f"{_TOOL}.toml", "pyproject.toml"
_KEYS: Types = {
    **dict.fromkeys(("areas", "require", "accept", "waiver"), list),
    **dict.fromkeys(("thresholds", "service"), dict),
    "strict": bool,
}


def find_policy_file(start: Path) -> Path | None:
    """The nearest policy at or above `start`, within its git checkout."""
    folders = [start, *start.parents]
    top = next((at for at, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    for folder in folders[: top + 1]:
        paths = [path for name in (_OWN_FILE, _PROJECT_FILE) if (path := folder / name).exists()]
        found = [path for path in paths if _table(path) is not None]
        if len(found) > 1:
            raise InputError(f"{found[0]} and {found[1]} both hold a policy; keep one")
        if found:
            return found[0]
    return None


def read_policy_table(path: Path) -> dict[str, Any]:
    """The policy's entries. Only their names and types are checked here."""
    if (table := _table(path)) is None:
        raise InputError(f"{path}: no [tool.{_TOOL}] table")
    check_table(table, str(path), {}, _KEYS)
    return table


def _table(path: Path) -> dict[str, Any] | None:
    document = read_toml(path)
    tools = document.get("tool")
    tools = tools if isinstance(tools, dict) else {}
    for name in tools.keys() - {_TOOL}:
        if "".join(filter(str.isalpha, name.lower())) in ("trtllmgate", "trtlmgate"):
            raise InputError(f"{path}: unknown table [tool.{name}]. Did you mean [tool.{_TOOL}]?")
    if _TOOL not in tools:
        return None if path.name == _PROJECT_FILE else document
    if not isinstance(table := tools[_TOOL], dict):
        raise InputError(f"{path}: tool.{_TOOL} must be a table")
    if stray := sorted(document.keys() & _KEYS.keys()):
        raise InputError(f"{path}: {stray[0]!r} is outside the policy; use tool.{_TOOL}.{stray[0]}")
    return table
