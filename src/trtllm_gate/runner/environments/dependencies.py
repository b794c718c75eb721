"""Which versions of a release's dependencies to install. Old releases rot as the index moves."""

import os
import re
from datetime import datetime, timedelta
from email.parser import HeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.runner.environments.uv import Uv

# For an index that gives no dates. Each of these declares a wider range than it works with.
_WITH_NUMPY_1 = ("pyarrow<26",)

# Their builds depend on the GPU, or come from an index of their own that may give no dates.
_UNDATED = ("torch", "torchvision", "triton", "tensorrt")
_FROM_NVIDIA = re.compile(r"nvidia-|cuda-|flashinfer")
_BLACKWELL = 10.0


def requirements_in(environment: Path) -> list[Requirement]:
    """Of the release that is installed there, without those of its extras."""
    (path,) = environment.glob("lib/python*/site-packages/tensorrt_llm-*.dist-info/METADATA")
    lines = HeaderParser().parsestr(path.read_text(errors="replace")).get_all("Requires-Dist", [])
    try:
        requirements = list(map(Requirement, lines))
    except InvalidRequirement as error:
        raise InstallError(f"the wheel has a requirement that cannot be read: {error}") from error
    return [it for it in requirements if not re.search(r"\bextra\s*==", str(it.marker))]


def known_constraints(requirements: list[Requirement]) -> list[str]:
    numpy = _named("numpy", requirements)
    return list(_WITH_NUMPY_1) if numpy and not numpy.specifier.contains("2.0.0") else []


def pins_as_of(date: datetime, requirements: list[Requirement], uv: Uv, folder: Path) -> str:
    """The versions that an install got on the release's day, or nothing if that can't be told.

    They are only preferences for the real resolve: a cut-off date there would rule out every file
    on an index that gives no dates, the release's own wheel among them.
    """
    if "UV_EXCLUDE_NEWER" in os.environ:
        return ""
    cutoff = f"--exclude-newer={(date + timedelta(days=1)).date()}"
    indexed = [it for it in requirements if not it.url]
    not_from_nvidia = [it for it in indexed if not _FROM_NVIDIA.match(it.name)]
    (folder / "undated.txt").write_text("\n".join(_UNDATED))
    for attempt in (indexed, not_from_nvidia):
        (folder / "dated.txt").write_text("\n".join(map(str, attempt)))
        try:
            return uv.pip("compile", "dated.txt", "--excludes=undated.txt", cutoff)
        except InstallError:
            continue
    return ""


def torch_backend(requirements: list[Requirement], compute_capability: float) -> str | None:
    """The build of torch that suits the release's CUDA and the GPU. None is the index's own."""
    names = {canonicalize_name(it.name) for it in requirements}
    cuda = _named("cuda-python", requirements)
    excludes_12 = cuda and not any(cuda.specifier.filter(["12.0", "12.6", "12.9"]))
    if excludes_12 or any(name.endswith("-cu13") for name in names):
        return "cu130"
    torch = _named("torch", requirements)
    has_cu128 = torch and any(torch.specifier.filter(["2.7.0", "2.7.1", "2.8.0", "2.9.0", "2.9.1"]))
    return "cu128" if has_cu128 and compute_capability >= _BLACKWELL else None


def _named(name: str, requirements: list[Requirement]) -> Requirement | None:
    return next((it for it in requirements if canonicalize_name(it.name) == name), None)
