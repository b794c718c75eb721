"""A virtual environment laid over the user's, which adds only what the suite lacks there."""

import sys
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from trtllm_gate.runner.environments import store
from trtllm_gate.runner.environments.environment import Environment, InstallError
from trtllm_gate.runner.environments.interpreter import RUNTIME_MODULES, Interpreter
from trtllm_gate.runner.environments.store import suite_requirements
from trtllm_gate.runner.environments.uv import Uv
from trtllm_gate.util.pip_settings import pip_settings

# The only packages that may be shadowed, and only when they are too old. No runtime imports them.
_TEST_TOOLS = frozenset(
    {"pytest", "pytest-timeout", "pytest-xdist", "pluggy", "execnet", "iniconfig"}
)
_ANY_VERSION = "9999"


def overlay(host: Interpreter, cache: Path) -> Environment:
    if Version(host.version) < Version("3.10"):
        raise InstallError(f"{host.python} is Python {host.version}; the suite needs 3.10 or later")
    wanted = suite_requirements()
    key = {"target": host.python, "host": vars(host), "requirements": wanted}
    folder = store.ensure(cache, key, lambda folder: _make(folder, host, wanted))
    return store.activated(folder, host.scripts, own_runtime=host.has_runtime_installed)


def _make(folder: Path, host: Interpreter, wanted: list[str]) -> None:
    print(f"trtllm-gate: adding the suite's packages beside {host.python}", file=sys.stderr)
    uv = Uv(folder, pip_settings())
    uv.create(host.python)
    if missing := resolve_around(uv, folder, _kept(host, wanted), wanted):
        uv.pip("install", "--no-deps", *missing)
    _lay_over(folder, host)
    store.link_libpython(folder, host.libpython)


def _lay_over(folder: Path, host: Interpreter) -> None:
    """Let the environment in `folder` import what it lacks from `host`."""
    (site,) = folder.glob("lib/python*/site-packages")
    # addsitedir, unlike a bare path, follows the host's own .pth files and editable installs.
    lines = (f"import site; site.addsitedir({entry!a})\n" for entry in host.sites)
    (site / "host.pth").write_text("".join(lines))


def _kept(host: Interpreter, wanted: list[str]) -> dict[str, str]:
    """The packages that must not be installed, with the versions that the rest must suit.

    NVIDIA's images may have triton under another distribution's name. Where there is none we add
    none: openai-whisper asks for it, we don't use it, and torch would behave differently.
    """
    unnamed = (name for name in RUNTIME_MODULES if name in host.modules or name == "triton")
    kept = {name.replace("_", "-"): _ANY_VERSION for name in unnamed}
    kept |= {name: _usable(version) for name, version in host.distributions.items()}
    tools = (it for it in map(Requirement, wanted) if it.name in _TEST_TOOLS & kept.keys())
    if all(it.specifier.contains(kept[it.name], prereleases=True) for it in tools):
        return kept
    return {name: version for name, version in kept.items() if name not in _TEST_TOOLS}


def _usable(version: str) -> str:
    try:
        return str(Version(version))
    except InvalidVersion:
        return _ANY_VERSION


def resolve_around(
    uv: Uv, folder: Path, kept: dict[str, str], wanted: list[str], *options: str
) -> list[str]:
    """The pins that `wanted` needs beyond `kept`, with an empty wheel in place of each of those.

    The resolver then respects their versions, without looking for them on an index, where a
    vendor's builds are not, or following their own requirements, which images often leave unmet.
    """
    pins = (f"{name} @ {_placeholder(folder, name, version)}" for name, version in kept.items())
    (folder / "kept.txt").write_text("\n".join(pins))
    (folder / "wanted.txt").write_text("\n".join(wanted))
    options = ("-c", "kept.txt", "--no-header", "--no-annotate", *options)
    plan = uv.pip("compile", "wanted.txt", *options)
    return [line for line in plan.splitlines() if line and Requirement(line).name not in kept]


def _placeholder(folder: Path, name: str, version: str) -> str:
    stem = f"{name.replace('-', '_')}-{version}"
    path = folder / "kept" / f"{stem}-py3-none-any.whl"
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
    return path.as_uri()
