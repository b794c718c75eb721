"""The checks that need no TensorRT-LLM. Each gives what it found, or raises UnfitError."""

import os
import shutil
import tempfile
from pathlib import Path

from trtllm_gate.environments.host import Host
from trtllm_gate.gpus import Gpu, NoDriverError, list_gpus

_WHEELS_FOR = ("3.10", "3.12")
# Allowances, not measurements.
_GPU_GIB_PER_WORKER = 4
_DISK_GIB = 5
_WORKERS = 4


class UnfitError(Exception):
    def __init__(self, finding: str, remedy: str) -> None:
        super().__init__(finding)
        self.remedy = remedy


def check_python(host: Host) -> str:
    """Any Python will do that already has TensorRT-LLM: it may be built from source."""
    if not host.has_runtime and host.version.rpartition(".")[0] not in _WHEELS_FOR:
        raise UnfitError(
            f"{host.python} is Python {host.version}, for which TensorRT-LLM has no wheels",
            f"Use Python {' or '.join(_WHEELS_FOR)}, or name a version, which gets a Python of its"
            " own: `trtllm-gate doctor 1.2.1`.",
        )
    return f"{host.version} at {host.python}"


def check_driver() -> str:
    gpus = _visible_gpus()
    return f"{gpus[0].driver}, with {', '.join(gpu.name for gpu in gpus)}"


def check_gpu_memory() -> str:
    sizes = [gpu.free_mib / 1024 for gpu in _visible_gpus() if gpu.free_mib is not None]
    if not sizes:
        return "the driver does not report it"
    found = f"{' and '.join(f'{size:.1f}' for size in sizes)} GiB free"
    workers = int(min(sizes) // _GPU_GIB_PER_WORKER) * len(sizes)
    if not workers:
        raise UnfitError(
            f"{found}, and we allow {_GPU_GIB_PER_WORKER} GiB for a worker",
            "Stop what `nvidia-smi` lists, or choose another GPU with CUDA_VISIBLE_DEVICES.",
        )
    return found if workers >= _WORKERS else f"{found}; run with `-- -n {workers}`"


def check_disk(cache: Path) -> str:
    places = {"TRTLLM_GATE_CACHE": cache.absolute(), "TMPDIR": Path(tempfile.gettempdir())}
    return "; ".join(_room(folder, variable) for variable, folder in places.items())


def _room(folder: Path, variable: str) -> str:
    elsewhere = f"point {variable} elsewhere."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        finding = f"cannot write to {folder}: {error.strerror}"
        raise UnfitError(finding, f"Make it writable, or {elsewhere}") from error
    free = shutil.disk_usage(folder).free / (1 << 30)
    if free < _DISK_GIB:
        finding = f"{free:.1f} GiB free in {folder}, and we allow {_DISK_GIB} GiB"
        raise UnfitError(finding, f"Run `trtllm-gate cache prune`, or {elsewhere}")
    return f"{free:.0f} GiB free in {folder}"


def _visible_gpus() -> list[Gpu]:
    try:
        gpus = list_gpus()
    except NoDriverError as error:
        remedy = "Install NVIDIA's driver, or start the container with `--gpus all`."
        raise UnfitError(str(error), remedy) from error
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or chosen.startswith("MIG-"):
        return gpus
    names = [name.strip() for name in chosen.split(",") if name.strip()]
    if visible := [g for g in gpus if g.index in names or g.uuid.startswith(tuple(names))]:
        return visible
    indexes = ", ".join(gpu.index for gpu in gpus)
    finding = f"CUDA_VISIBLE_DEVICES={chosen!r} hides every GPU"
    raise UnfitError(finding, f"Unset it, or choose from {indexes}.")
