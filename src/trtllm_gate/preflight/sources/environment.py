"""Finding the package in an environment, without starting its interpreter."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from trtllm_gate.util.release_files import PACKAGE

_LAYOUTS = ("lib*/{}/site-packages", "local/lib/{}/dist-packages", "lib/{}/dist-packages")


def installed_package() -> Path | None:
    return next(filter(None, (_in_site(Path(entry)) for entry in sys.path if entry)), None)


def find_package(path: Path) -> Path | None:
    """`path` is the package, a folder that holds it, an environment or its interpreter."""
    if (path / "__init__.py").is_file() and path.resolve().name == PACKAGE:
        return path.resolve()
    return next(filter(None, map(_in_site, _sites(path))), None)


def _sites(path: Path) -> Iterator[Path]:
    prefix, python = path, "python3*"
    if path.is_dir():
        yield path
    else:
        prefix, name = path.absolute().parent.parent, path.resolve().name
        python = name if re.fullmatch(r"python3\.\d+", name) else python
    for root in (prefix, *_system_prefix(prefix)):
        for layout in _LAYOUTS:
            yield from sorted(root.glob(layout.format(python)), reverse=True)
        yield root / "Lib" / "site-packages"


def _system_prefix(venv: Path) -> list[Path]:
    config = venv / "pyvenv.cfg"
    lines = config.read_text(errors="replace") if config.is_file() else ""
    settings = dict(re.findall(r"^([\w-]+)\s*=\s*(.*?)\s*$", lines, re.MULTILINE))
    shares = settings.get("include-system-site-packages") == "true" and "home" in settings
    return [Path(settings["home"]).parent] if shares else []


def _in_site(site: Path) -> Path | None:
    folders = (folder / PACKAGE for folder in (site, *_editable_trees(site)))
    return next((folder for folder in folders if (folder / "__init__.py").is_file()), None)


def _editable_trees(site: Path) -> Iterator[Path]:
    for record in site.glob(f"{PACKAGE}-*.dist-info/direct_url.json"):
        try:
            yield Path(unquote(urlsplit(json.loads(record.read_bytes())["url"]).path))
        except (OSError, ValueError, KeyError, TypeError):
            continue
