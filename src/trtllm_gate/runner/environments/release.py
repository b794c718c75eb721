"""An environment of our own for a version or a wheel, resolved together with the suite.

The indexes are pip's: `index-url`, `extra-index-url`, `find-links`, `no-index`, `trusted-host` and
`cert`, from its configuration and from `PIP_*` variables. As in pip, the best version on any of
them wins. NVIDIA's index is the one that the release's stub names. A wheel is known by its SHA-256.
"""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from trtllm_gate.runner.environments import store
from trtllm_gate.runner.environments.dependencies import (
    known_constraints,
    pins_as_of,
    requirements_in,
    torch_backend,
)
from trtllm_gate.runner.environments.environment import Environment, InstallError
from trtllm_gate.runner.environments.interpreter import survey
from trtllm_gate.runner.environments.uv import FILE_VARIABLES, Uv
from trtllm_gate.storage.cache import checksum
from trtllm_gate.util.gpus import compute_capability
from trtllm_gate.util.pip_settings import PipSettings, pip_settings

_STEERING = ("UV_PYTHON", "UV_TORCH_BACKEND", "UV_EXCLUDE_NEWER", "UV_PRERELEASE")
_OLDEST_MINOR = 10


def for_version(version: Version, cache: Path) -> Environment:
    return _ensure(cache, {"target": str(version)}, version, wheel=None)


def for_wheel(wheel: Path, cache: Path) -> Environment:
    identity = {"target": wheel.name, "sha256": checksum(wheel)}
    return _ensure(cache, identity, parse_wheel_filename(wheel.name)[1], wheel)


def _ensure(
    cache: Path, identity: dict[str, str], version: Version, wheel: Path | None
) -> Environment:
    key = {
        **identity,
        "requirements": store.suite_requirements(),
        "settings": _digest(pip_settings()),
        "compute_capability": compute_capability(),
    }
    return store.activated(store.ensure(cache, key, lambda it: _make(it, version, wheel)))


def _make(folder: Path, version: Version, wheel: Path | None) -> None:
    from trtllm_gate.runner.environments.available import Catalogue  # loads the HTTP libraries

    catalogue, settings = Catalogue(version), pip_settings()
    wheels, indexes = ([wheel.name], []) if wheel else catalogue.wheels()
    print(f"trtllm-gate: installing {wheel or version} in {folder}", file=sys.stderr)
    uv = Uv(folder, replace(settings, extra_index_urls=(*settings.extra_index_urls, *indexes)))
    uv.create(os.environ.get("UV_PYTHON") or _python_for(wheels, uv))
    store.link_libpython(folder, survey(folder / "bin" / "python").libpython)
    # The release goes first and alone, since its requirements decide how the rest is resolved.
    # A stub would download the wheel behind the back of the user's mirror, so none is allowed.
    release = f"tensorrt_llm @ {wheel.as_uri()}" if wheel else f"tensorrt_llm=={version}"
    uv.pip("install", "--no-deps", "--only-binary=tensorrt-llm", release)
    requirements = requirements_in(folder)
    if date := catalogue.release_date():
        (folder / "plan.txt").write_text(pins_as_of(date, requirements, uv, folder))
    (folder / "known.txt").write_text("\n".join(known_constraints(requirements)))
    # Named one by one, since uv refuses a requirement on a URL that comes from another package.
    wanted = ["-c known.txt", *map(str, requirements), *store.suite_requirements()]
    (folder / "wanted.txt").write_text("\n".join(wanted))
    options = _resolve(uv, torch_backend(requirements, compute_capability()), settings)
    uv.pip("install", "--no-deps", "-r", "plan.txt", "--compile-bytecode", *options)


def _resolve(uv: Uv, backend: str | None, settings: PipSettings) -> list[str]:
    """Write plan.txt, keeping the versions that it has. Gives the options to install it with."""
    arguments = ("compile", "wanted.txt", "-o", "plan.txt", "--no-header")
    if backend and "UV_TORCH_BACKEND" not in os.environ:
        if not (settings.index_url or settings.no_index):  # behind a mirror we go nowhere else
            with suppress(InstallError):
                uv.pip(*arguments, f"--torch-backend={backend}")
                return [f"--torch-backend={backend}"]
        print(
            f"trtllm-gate: warning: this release needs torch's {backend} build here, which was not"
            " to be had. Add an index that has it to pip's indexes. Trying the usual build.",
            file=sys.stderr,
        )
    uv.pip(*arguments)
    return []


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
