"""The releases between two ends."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from trtllm_gate.environments.catalogue import Catalogue
from trtllm_gate.environments.environment import InstallError
from trtllm_gate.errors import InputError
from trtllm_gate.record import load_run
from trtllm_gate.targets import version_of


def releases_between(good: str | Path, bad: str | Path) -> list[Version]:
    """Those on the index, pre-releases included, from `good` towards `bad`."""
    first, last = _version(good), _version(bad)
    try:
        versions = Catalogue(last).versions()
    except InstallError as error:
        raise InputError(f"{error}; list the targets with --between") from error
    between = [version for version in versions if min(first, last) < version < max(first, last)]
    return sorted(between, reverse=last < first)


def to_try(releases: Sequence[Version], ends: Sequence[str | Path], pre: bool) -> list[str]:
    """Pre-releases count when they are asked for, or lead up to an end that is one."""
    series = {version.release for version in map(_version, ends) if version.is_prerelease}
    return [str(it) for it in releases if pre or not it.is_prerelease or it.release in series]


def _version(end: str | Path) -> Version:
    if isinstance(end, Path):
        runtime = load_run(end).runtime
        version = version_of(runtime.version) if runtime and not runtime.simulated else None
    else:
        version = parse_wheel_filename(Path(end).name)[1] if end.endswith(".whl") else None
    if found := version or version_of(str(end)):
        return found
    raise InputError(f"{end} is not a release, so list the targets to try with --between")
