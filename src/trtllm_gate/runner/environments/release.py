"""An environment of our own for a version or a wheel, resolved together with the suite."""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from trtllm_gate.runner.environments import store
from trtllm_gate.runner.environments.environment import Environment, InstallError
from trtllm_gate.runner.environments.store import suite_requirements
from trtllm_gate.runner.environments.uv import FILE_VARIABLES, Uv
from trtllm_gate.storage.cache import checksum
from trtllm_gate.util.pip_settings import PipSettings, pip_settings

Source = tuple[list[str], list[str]]
"""The file names of a release's wheels, and the indexes to add to the user's."""

_STEERING = ("UV_PYTHON", "UV_TORCH_BACKEND", "UV_EXCLUDE_NEWER", "UV_PRERELEASE")
_OLDEST_MINOR = 10


def for_version(version: Version, cache: Path) -> Environment:
    def source() -> Source:
        from trtllm_gate.runner.environments.available import Catalogue  # loads the HTTP libraries

        return Catalogue(version).wheels()

    return _ensure(cache, {"target": str(version)}, f"tensorrt_llm=={version}", source)


def for_wheel(wheel: Path, cache: Path) -> Environment:
    identity = {"target": wheel.name, "sha256": checksum(wheel)}
    return _ensure(cache, identity, f"tensorrt_llm @ {wheel.as_uri()}", lambda: ([wheel.name], []))


def _ensure(
    cache: Path, identity: dict[str, str], requirement: str, source: Callable[[], Source]
) -> Environment:
    settings, suite = pip_settings(), suite_requirements()

    def make(folder: Path) -> None:
        wheels, indexes = source()
        print(f"trtllm-gate: installing {identity['target']} in {folder}", file=sys.stderr)
        uv = Uv(folder, replace(settings, extra_index_urls=(*settings.extra_index_urls, *indexes)))
        uv.create(os.environ.get("UV_PYTHON") or _python_for(wheels, uv))
        (folder / "wanted.txt").write_text("\n".join([requirement, *suite]))
        _install(uv, settings)

    key = {**identity, "requirements": suite, "settings": _digest(settings)}
    return store.activated(store.ensure(cache, key, make))


def _install(uv: Uv, settings: PipSettings) -> None:
    options = ["--only-binary=tensorrt-llm"]  # a stub would download behind the user's mirror
    plan = uv.pip("compile", "wanted.txt", *options)
    if (backend := torch_backend(plan)) and "UV_TORCH_BACKEND" not in os.environ:
        if settings.index_url or settings.no_index:
            warning = f"this release is built for torch's {backend} build, which your index lacks"
            print(f"trtllm-gate: warning: {warning}", file=sys.stderr)
        else:
            options.append(f"--torch-backend={backend}")
    uv.pip("install", "-r", "wanted.txt", "--compile-bytecode", *options)


def torch_backend(plan: str) -> str | None:
    """Two NCCLs in a resolution mean a release for CUDA 13 with a torch for CUDA 12."""
    found = set(re.findall(r"^nvidia-nccl-cu(\d+)==", plan, re.MULTILINE))
    return "cu130" if found >= {"12", "13"} else None


def _python_for(wheels: list[str], uv: Uv) -> str:
    """The newest that there is a wheel for. One that is here goes before one to download."""
    pythons = pythons_of(wheels, platform.machine())
    if not pythons:
        machine = f"Linux on {platform.machine()} with Python 3.{_OLDEST_MINOR} or later"
        raise InstallError(f"no wheel is for {machine}: {', '.join(wheels)}")
    return next(filter(uv.finds, pythons), pythons[0])


def pythons_of(wheels: Iterable[str], machine: str) -> list[str]:
    """The Python versions that `wheels` serve on this kind of machine, newest first."""
    tags = (tag for wheel in wheels for tag in parse_wheel_filename(wheel)[3])
    fitting = (t for t in tags if re.fullmatch(rf"any|(many)?linux.*_{machine}", t.platform))
    minors = {int(tag.interpreter[3:] or sys.version_info.minor) for tag in fitting}
    return [f"3.{minor}" for minor in sorted(minors, reverse=True) if minor >= _OLDEST_MINOR]


def _digest(settings: PipSettings) -> str:
    """Of what steers a resolution. Logins are left out: a new token is no new environment."""
    files = (Path(it) for name in FILE_VARIABLES for it in os.environ.get(name, "").split())
    parts = [
        re.sub(r"://[^/\s@]*@", "://", repr(settings)),
        *map(os.environ.get, _STEERING),
        *(checksum(file) for file in files if file.is_file()),
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
