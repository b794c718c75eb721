"""The package indexes that pip is configured to use."""

import ast
import os
import subprocess
import sys
from dataclasses import dataclass

_SECTIONS = ("global", "install", ":env:")  # a later one wins
_NAMES = ("index-url", "extra-index-url", "find-links", "trusted-host", "cert", "no-index")


@dataclass(frozen=True)
class PipSettings:
    index_url: str | None  # None for the default index
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    no_index: bool = False


def pip_settings() -> PipSettings:
    values = _configured() | _from_environment()
    return PipSettings(
        values.get("index-url"),
        tuple(values.get("extra-index-url", "").split()),
        tuple(values.get("find-links", "").split()),
        tuple(values.get("trusted-host", "").split()),
        values.get("cert"),
        values.get("no-index", "").lower() in ("1", "true", "yes", "on"),
    )


def _configured() -> dict[str, str]:
    """Empty in an environment without pip."""
    if os.environ.get("PIP_CONFIG_FILE") == os.devnull:  # pip then reads no file at all
        return {}
    command = [sys.executable, "-I", "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    lines = dict(
        line.split("=", 1) for line in listing.splitlines() if "='" in line or '="' in line
    )
    keys = ((name, f"{section}.{name}") for section in _SECTIONS for name in _NAMES)
    return {name: ast.literal_eval(lines[key]) for name, key in keys if key in lines}


def _from_environment() -> dict[str, str]:
    variables = {name: f"PIP_{name.upper().replace('-', '_')}" for name in _NAMES}
    return {name: os.environ[key] for name, key in variables.items() if os.environ.get(key)}
