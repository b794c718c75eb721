"""Each check in turn, on a machine made of stand-ins."""

from types import SimpleNamespace

import pytest
from rig import IMPORTS, Suite
from rig.command import gate

from trtllm_gate.commands import doctor_checks
from trtllm_gate.runner.environments.interpreter import Interpreter

TEST = """
@pytest.mark.parametrize("case", ["tensorrt-n1", "pytorch-n1"])
def test_hot_outputs_differ(gate, case):
    if "BUILD_ERROR" in os.environ:
        raise CheckFailed("build-failed", os.environ["BUILD_ERROR"])
    gate.note_build("llama/decoder", 1.0, cached=False)
    trt.log(os.environ.get("REQUEST_LOG", ""))
"""
MPI = """
import os
exec(os.environ.get("MPI_ON_IMPORT", ""))
get_vendor = lambda: (os.environ.get("MPI_VENDOR", "Open MPI"), (4, 1, 6))
"""
FUTURES = """
from concurrent.futures import ThreadPoolExecutor
MPIPoolExecutor = lambda max_workers, path: ThreadPoolExecutor(max_workers)
"""
SMI = '#!/bin/sh\necho "${SMI:-0, GPU-1, 580.65.06, 23000, Fake L4}"\n'
STEPS = ["Python", "driver", "GPU memory", "shared memory", "nvcc", "libpython", "MPI", "disk"]
STEPS += ["import", "build", "request"]
ROOMY = "import trtllm_gate.commands.doctor_checks as it; it._DISK_GIB = it._SHARED_MEMORY_MIB = 0"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    suite = Suite(tmp_path_factory.mktemp("doctor"), "")
    suite.write("tests/sampling/test_llm.py", IMPORTS + TEST)
    suite.write("machine/mpi4py/MPI.py", MPI)
    suite.write("machine/mpi4py/futures.py", FUTURES)
    suite.write("machine/nvidia-smi", SMI)
    (suite.root / "machine/nvidia-smi").chmod(0o755)
    suite.write("machine/bin/nvcc", "")
    (suite.root / "machine/bin/nvcc").chmod(0o755)
    suite.env["CUDA_HOME"] = str(suite.root / "machine")
    for variable in ("PATH", "PYTHONPATH"):
        suite.env[variable] = f"{suite.root / 'machine'}:{suite.env[variable]}"
    suite.env.pop("CUDA_VISIBLE_DEVICES", None)
    return suite


def steps(run, mark):
    return [line[6:21].strip() for line in run.output.splitlines() if line.startswith(mark)]


def test_a_missing_nvcc_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert doctor_checks.check_nvcc().startswith(f"warning: there is no {tmp_path}/bin/nvcc.")


def test_a_fit_machine(suite):
    run = gate(suite, "doctor", patch=ROOMY)
    assert (run.status, steps(run, "ok  ")) == (0, STEPS)


@pytest.mark.parametrize(
    ("trouble", "step", "advice"),
    [
        ({"SMI": "No devices were found"}, "driver", "--gpus all"),
        ({"CUDA_VISIBLE_DEVICES": "3"}, "driver", "choose from 0"),
        ({"SMI": "0, GPU-1, 580, 900, L4"}, "GPU memory", "Stop what"),
        ({"MPI_VENDOR": "MPICH"}, "MPI", "Install Open MPI"),
        ({"MPI_ON_IMPORT": "exit('attempt to run as root')"}, "MPI", "PRTE_ALLOW_RUN_AS_ROOT=1"),
        ({"TRTLLM_GATE_CACHE": "/dev/null/cache"}, "disk", "TRTLLM_GATE_CACHE"),
        ({"FAKE_ON_IMPORT": "import tensorrt_llm.gone"}, "import", "The release itself"),
        ({"FAKE_ON_IMPORT": "import pyarrow_gone"}, "import", "as the message above says"),
        ({"FAKE_GPU": "cpu"}, "import", "driver may be too old"),
        ({"BUILD_ERROR": "it broke"}, "build", "Read the logs"),
        ({"REQUEST_LOG": "Broadcast has incompatible dimensions"}, "request", "Read the logs"),
    ],
)
def test_the_first_trouble_ends_the_checks(suite, trouble, step, advice):
    run = gate(suite, "doctor", patch=ROOMY, **trouble)
    assert (run.status, steps(run, "FAIL  ")) == (1, [step])
    assert steps(run, "ok  ") == STEPS[: STEPS.index(step)]
    assert advice in run.output.partition("To mend it:")[2]


def test_a_python_without_its_shared_library():
    static = Interpreter("/opt/python", "3.12.1", [], [], {}, [], libpython="")
    with pytest.raises(doctor_checks.UnfitError, match="no shared library") as unfit:
        doctor_checks.check_libpython(static)
    assert "libpython3-dev" in unfit.value.remedy


def test_a_machine_without_git(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(doctor_checks.UnfitError, match="git is not on PATH"):
        doctor_checks.check_git()


@pytest.mark.parametrize(("mib", "warns"), [(64, True), (1024, False)])
def test_a_containers_default_shared_memory_gets_a_warning(monkeypatch, tmp_path, mib, warns):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(total=mib << 20))
    assert ("--ipc=host" in doctor_checks.check_shared_memory(tmp_path)) == warns
