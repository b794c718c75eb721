"""Asking the runtime what it is, in a child process: importing it starts MPI, and can hang."""

import gc
import hashlib
import importlib
import importlib.util
import json
import os
import pkgutil
import platform
import site
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trtllm_gate.records.run import SOURCE, Problem, Runtime
from trtllm_gate.records.signatures import NO_STAND_IN, root_cause
from trtllm_gate.standins import switch as standins
from trtllm_gate.storage.suite import folder_digest
from trtllm_gate.util.gpus import NoDriverError, list_gpus
from trtllm_gate.util.jsonfile import decode, write_json
from trtllm_gate.util.logs import excerpt
from trtllm_gate.watchdog.deadlines import Clock
from trtllm_gate.watchdog.import_failure import outside_cause
from trtllm_gate.watchdog.log_scanner import LogScanner
from trtllm_gate.watchdog.processes import TAG_VARIABLE, new_tag
from trtllm_gate.watchdog.status_dir import StatusDir

_PARTS = {
    "upstream": "all of its Python",
    "ours": "TensorRT, the kernels, the C++ bindings with the KV cache and scheduler, CUDA and MPI",
}


@dataclass(frozen=True)
class _Question:
    status_dir: str
    path: list[str]
    capabilities: str
    timeout: float


def probe(path: list[str], capabilities: str, timeout: float) -> Runtime | Problem:
    """Import tensorrt_llm from the search `path`, and call the function named `capabilities`."""
    status_dir = StatusDir.create(new_tag())
    try:
        status = _ask(status_dir, _Question(str(status_dir.folder), path, capabilities, timeout))
        if (answer := status_dir.folder / "answer").exists():
            return _with_driver(decode(Runtime, json.loads(answer.read_bytes())))
        return _problem(status_dir, status)
    finally:
        status_dir.clear_processes()
        status_dir.remove()


def _with_driver(runtime: Runtime) -> Runtime:
    """Not asked in the child, which must not fork once MPI has started."""
    with suppress(NoDriverError):
        if runtime.gpu != "cpu":
            runtime.versions["driver"] = list_gpus()[0].driver
    return runtime


def _ask(status_dir: StatusDir, question: _Question) -> int:
    with status_dir.log.open("ab") as log:
        return subprocess.call(
            [sys.executable, "-m", __name__, json.dumps(vars(question))],
            env={**os.environ, TAG_VARIABLE: status_dir.tag},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def _problem(status_dir: StatusDir, status: int) -> Problem:
    death, scanner = status_dir.cause_of_death(status), LogScanner(status_dir.log, 0)
    cause = root_cause(scanner.advance())
    importing = status_dir.read_state().activity == "import"
    kind = "import-failed" if importing else "probe-failed"
    lead = "tensorrt_llm does not import" if importing else "the runtime could not be probed"
    message = f"{lead}: {death.message}\n{excerpt(status_dir.log, 0, scanner.end, 6000)}"
    plain_exit = death.signature == "crash"
    if importing and not cause and (outside := outside_cause(message)):
        signature, reason = outside
        if standins.active_tree():
            signature, reason = NO_STAND_IN, f"we have no stand-in for an import of it: {reason}"
        return Problem(kind, f"{lead}, because {reason}.\n{message.partition(': ')[2]}", signature)
    return Problem(kind, message, cause.id if cause else kind if plain_exit else death.signature)


def _answer(question: _Question) -> None:
    status_dir = StatusDir(Path(question.status_dir))
    clock = Clock(status_dir, question.timeout)
    added = set(map(os.path.realpath, question.path)) - _environment_path()
    sys.path[:] = question.path
    clock.update(activity="import")
    module = importlib.import_module("tensorrt_llm")
    clock.update(activity="the probe")
    capabilities = frozenset(pkgutil.resolve_name(question.capabilities)())
    runtime = _describe(module, capabilities)
    if not runtime.simulated and os.path.realpath(Path(runtime.package_dir).parent) in added:
        runtime = replace(runtime, from_pythonpath=True)
    write_json(status_dir.folder / "answer", runtime)


def _environment_path() -> set[str]:
    """The part of this process's search path that is the interpreter's own."""
    given = [".", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    others = set(map(os.path.realpath, sys.path)) - set(map(os.path.realpath, given))
    return others | set(map(os.path.realpath, site.getsitepackages()))


def _describe(module: Any, capabilities: frozenset[str]) -> Runtime:
    torch: Any = importlib.import_module("torch")
    on_source = standins.active_tree() is not None  # where the GPU that torch reports is pretended
    has_gpu = torch.cuda.is_available() and not on_source
    gpu = torch.cuda.get_device_properties(0) if has_gpu else None
    simulator = vars(module).get("__simulator__")
    package, versions = Path(module.__file__).parent, _versions(torch)
    build_id = (
        simulator["digest"] if simulator else _build_id(module.__version__, package, versions)
    )
    runtime = Runtime(
        version=str(module.__version__),
        simulated=simulator is not None,
        build_id=build_id,
        gpu=gpu.name if gpu else "cpu",
        capabilities=capabilities,
        stock=bool(simulator and simulator["stock"]),
        gpu_id=str(getattr(gpu, "uuid", "")),
        package_dir=str(package),
        versions=versions,
        devices=_devices(torch, gpu.name) if gpu else {},
    )
    return _on_source(runtime) if on_source else runtime


def _on_source(runtime: Runtime) -> Runtime:
    """An engine that was built here depends on the stand-ins too."""
    build_id = _build_id(runtime.build_id, Path(standins.__file__).parent, {})
    versions = {k: v for k, v in runtime.versions.items() if k not in ("tensorrt", "cuda")}
    versions["stand-ins"] = folder_digest(Path(standins.__file__).parent)
    return replace(
        runtime, simulated=True, kind=SOURCE, parts=_PARTS, build_id=build_id, versions=versions
    )


def _devices(torch: Any, model: str) -> dict[str, str]:
    """The visible GPUs of that model. Another would need other engines and give other results."""
    gpus = list(map(torch.cuda.get_device_properties, range(torch.cuda.device_count())))
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = chosen.split(",") if chosen else map(str, range(len(gpus)))
    alike = (pair for pair in zip(names, gpus, strict=False) if pair[1].name == model)
    return {name.strip(): str(getattr(gpu, "uuid", name)) for name, gpu in alike}


def _versions(torch: Any) -> dict[str, str]:
    found = {"python": platform.python_version(), "cuda": torch.version.cuda}
    for name in ("torch", "tensorrt", "transformers", "numpy"):
        found[name] = getattr(sys.modules.get(name), "__version__", None)
    return {name: str(version) for name, version in found.items() if version}


def _build_id(prefix: str, package: Path, versions: dict[str, str]) -> str:
    """Sizes and times stand in for contents, which are gigabytes."""
    digest = hashlib.sha256(versions.get("tensorrt", "").encode())
    for path in sorted(package.rglob("*")):
        if (path.suffix == ".py" or ".so" in path.suffixes) and path.is_file():
            stat = path.stat()
            digest.update(f"{path.relative_to(package)} {stat.st_size} {stat.st_mtime}".encode())
    return f"{prefix}-{digest.hexdigest()[:16]}"


if __name__ == "__main__":
    gc.disable()  # this process only imports, and searching all that for garbage is slow
    _answer(_Question(**json.loads(sys.argv[1])))
    os._exit(0)  # MPI's finalisation can hang, and nothing here needs it
