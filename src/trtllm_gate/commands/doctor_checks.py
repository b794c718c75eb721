"""The checks that need no TensorRT-LLM. Each gives what it found, or raises UnfitError."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from trtllm_gate.runner.environments.environment import Environment
from trtllm_gate.runner.environments.interpreter import Interpreter
from trtllm_gate.targets import for_every_runtime
from trtllm_gate.util.gpus import Gpu, NoDriverError, list_gpus
from trtllm_gate.util.redact import redact
from trtllm_gate.watchdog.processes import TAG_VARIABLE, new_tag, reap

_WHEELS_FOR = ("3.10", "3.12")
# Allowances, not measurements.
_GPU_GIB_PER_WORKER = 4
_DISK_GIB = 5
_SHARED_MEMORY_MIB = 512
_WORKERS = 4
WARNING = "warning: "

_TIMEOUT = 120
_MPI_SCRIPT = """
import os, sys, threading, traceback
from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor
# A spawn that fails does so in a thread, and would leave the caller waiting for ever.
threading.excepthook = lambda it: (traceback.print_exception(it.exc_value), os._exit(1))
vendor, version = MPI.get_vendor()
if vendor != "Open MPI":
    sys.exit(f"mpi4py uses {vendor}, not Open MPI")
with MPIPoolExecutor(max_workers=1, path=sys.path) as pool:
    pool.submit(os.getpid).result()
print(vendor, ".".join(map(str, version)), "spawns a worker", flush=True)
"""
_OPEN_MPI = "Install Open MPI (`apt-get install libopenmpi-dev openmpi-bin`)"
_OTHERWISE = (
    "Check that Open MPI's `mpirun` is on PATH. In a container, start it with `--ipc=host`, and"
    " set OMPI_MCA_btl_tcp_if_include=lo and OMPI_MCA_oob_tcp_if_include=lo."
)


class UnfitError(Exception):
    def __init__(self, finding: str, remedy: str) -> None:
        super().__init__(finding)
        self.remedy = remedy


def check_python(host: Interpreter) -> str:
    """Any Python will do that already has TensorRT-LLM: it may be built from source."""
    if not host.has_runtime and host.version.rpartition(".")[0] not in _WHEELS_FOR:
        raise UnfitError(
            f"{host.python} is Python {host.version}, for which TensorRT-LLM has no wheels",
            f"Use Python {' or '.join(_WHEELS_FOR)}, or name a version, which gets a Python of its"
            " own: `trtllm-gate doctor 1.2.1`.",
        )
    return f"{host.version} at {host.python}"


def check_libpython(host: Interpreter) -> str:
    if not host.libpython:
        raise UnfitError(
            f"{host.python} has no shared library, which TensorRT-LLM's bindings load",
            "Install it (`apt-get install libpython3-dev`), or use a Python that was built with"
            " --enable-shared.",
        )
    return host.libpython


def check_git() -> str:
    if found := shutil.which("git"):
        return found
    raise UnfitError(
        "git is not on PATH, and some releases require a package from a git repository",
        "Install it (`apt-get install git`).",
    )


def check_nvcc() -> str:
    """Only a warning, since engines do without. It looks where FlashInfer and torch do."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    places = [f"{home}/bin/nvcc"] if home else ["nvcc", "/usr/local/cuda/bin/nvcc"]
    if found := next(filter(None, map(shutil.which, places)), None):
        return found
    return (
        f"{WARNING}there is no {' and no '.join(places)}. The PyTorch backend compiles kernels when"
        " it first needs them, so install the CUDA toolkit and point CUDA_HOME at it"
    )


def check_shared_memory(folder: Path = Path("/dev/shm")) -> str:
    """Only a warning, since one GPU does without: NVIDIA/TensorRT-LLM issue 9680."""
    size = shutil.disk_usage(folder).total >> 20 if folder.is_dir() else 0
    if size < _SHARED_MEMORY_MIB:
        return (
            f"{WARNING}{folder} has {size} MiB, and NCCL needs more for several GPUs."
            " Start the container with `--ipc=host` or `--shm-size=1g`"
        )
    return f"{size} MiB in {folder}"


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


_REMEDIES = {
    "not Open MPI": f"{_OPEN_MPI} in its place, and reinstall mpi4py.",
    "libmpi": f"{_OPEN_MPI}.",
    "as root": "Set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1, and for Open MPI"
    " 5 also PRTE_ALLOW_RUN_AS_ROOT=1 and PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1.",
    "slots": "Set OMPI_MCA_rmaps_base_oversubscribe=1 (Open MPI 4) or"
    " PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe (Open MPI 5).",
}


def check_mpi(environment: Environment) -> str:
    status, output = _try(environment)
    if status == 0:
        return next(line for line in output.splitlines() if line.endswith("spawns a worker"))
    if "No module named 'mpi4py'" in output:
        return "not checked: mpi4py is missing, and comes with TensorRT-LLM"
    finding = "MPI fails" if status else f"MPI did not spawn a worker within {_TIMEOUT} s"
    remedy = next((remedy for text, remedy in _REMEDIES.items() if text in output), _OTHERWISE)
    raise UnfitError(f"{finding}\n{output[-2500:]}".strip(), remedy)


def _try(environment: Environment) -> tuple[int | None, str]:
    """Into a file, since MPI's daemons would keep a pipe open."""
    tag = new_tag()
    env = os.environ | for_every_runtime() | environment.variables | {TAG_VARIABLE: tag}
    with tempfile.TemporaryFile() as log:
        command = [environment.python, "-c", _MPI_SCRIPT]
        try:
            status = subprocess.call(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            status = None
        finally:
            reap(tag)
        log.seek(0)
        return status, redact(log.read(1 << 20).decode(errors="replace"))
