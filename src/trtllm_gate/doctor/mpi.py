"""Whether MPI starts and spawns a worker, as importing tensorrt_llm and making an `LLM` need."""

import os
import subprocess
import tempfile

from trtllm_gate.doctor.machine import UnfitError
from trtllm_gate.environments.environment import Environment
from trtllm_gate.redact import redact
from trtllm_gate.watchdog.processes import TAG_VARIABLE, new_tag, reap

_TIMEOUT = 120
_TRIAL = """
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
_REMEDIES = {
    "not Open MPI": f"{_OPEN_MPI} in its place, and reinstall mpi4py.",
    "libmpi": f"{_OPEN_MPI}.",
    "as root": "Set OMPI_ALLOW_RUN_AS_ROOT=1 and OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1, and for Open MPI"
    " 5 also PRTE_ALLOW_RUN_AS_ROOT=1 and PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1.",
    "slots": "Set OMPI_MCA_rmaps_base_oversubscribe=1 (Open MPI 4) or"
    " PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe (Open MPI 5).",
}
_OTHERWISE = (
    "Check that Open MPI's `mpirun` is on PATH. In a container, start it with `--ipc=host`, and"
    " set OMPI_MCA_btl_tcp_if_include=lo and OMPI_MCA_oob_tcp_if_include=lo."
)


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
    env = os.environ | environment.variables | {TAG_VARIABLE: tag}
    with tempfile.TemporaryFile() as log:
        command = [environment.python, "-c", _TRIAL]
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
