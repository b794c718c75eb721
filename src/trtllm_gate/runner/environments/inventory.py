"""Prints what an interpreter has, as JSON. It runs there, with the standard library alone."""

import sys

sys.path = [entry for entry in sys.path if entry]

import importlib.metadata  # noqa: E402
import importlib.util  # noqa: E402
import json  # noqa: E402
import re  # noqa: E402
import site  # noqa: E402
import sysconfig  # noqa: E402
from pathlib import Path  # noqa: E402


def _distributions() -> "dict[str, str]":
    """In reverse, so that the one that an import would find has the last word."""
    found = reversed([it.metadata for it in importlib.metadata.distributions()])
    named = (it for it in found if it and "Name" in it and "Version" in it)
    return {re.sub(r"[-_.]+", "-", it["Name"]).lower(): it["Version"] for it in named}


def _scripts() -> "list[str]":
    """The folder of its own `trtllm-build` comes first: `pip install --user` puts it elsewhere."""
    owners = importlib.metadata.distributions(name="tensorrt_llm")
    files = [it for owner in owners for it in owner.files or () if it.name == "trtllm-build"]
    folders = [str(Path(it.locate()).parent.resolve()) for it in files]
    return [*folders, sysconfig.get_path("scripts")]


def _importable(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None


def _libpython() -> str:
    """A Python that was moved after it was built, as uv's are, has it under its prefix."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    libraries = Path(sysconfig.get_config_var("LIBDIR") or "/usr/lib")
    multiarch = libraries / (sysconfig.get_config_var("MULTIARCH") or "")
    paths = (folder / name for folder in (Path(sys.base_prefix, "lib"), libraries, multiarch))
    return next((str(path) for path in paths if path.is_file()), "")


if __name__ == "__main__":
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    inventory = {
        "python": sys.executable,
        "version": ".".join(map(str, sys.version_info[:3])),
        "sites": [entry for entry in sys.path if entry in sites],
        "scripts": _scripts(),
        "distributions": _distributions(),
        "modules": list(filter(_importable, sys.argv[1:])),
        "libpython": _libpython(),
    }
    print("\n" + json.dumps(inventory))
