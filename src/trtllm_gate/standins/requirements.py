"""Which of a release's own requirements its Python needs on a CPU. Light: it imports no torch."""

import re
from collections.abc import Iterator
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import PACKAGE, read_file

# Modules that get a stand-in or a stub. They need a GPU or MPI, or serve models and tools that the
# suite does not run.
REPLACED = frozenset(
    """
    cuda cutlass flash_attn flashinfer mpi4py nvtx pynvml triton triton_kernels kv_cache_manager_v2
    accelerate cv2 datasets diffusers einops etcd3 graphviz h5py lark llist mistral_common modelopt
    omegaconf onnx onnx_graphsurgeon pandas polygraphy pulp torchvision
    """.split()  # noqa: SIM905
)
# The user's torch is taken as it is, and TensorRT is ours.
_PROVIDED = frozenset(["torch", "tensorrt"])
# Parts of the package that the suite never imports.
_UNUSED = frozenset(["auto_deploy", "bench", "evaluate", "kv_cache_manager_v2", "scripts", "tools"])
# A release imports these without asking for them: they come with packages that we replace.
_IMPLIED = ("aiohttp", "pyyaml")
_MODULE_OF = {"pillow": "pil", "pyyaml": "yaml", "pyzmq": "zmq"}
_IMPORT = re.compile(rb"^ *(?:from|import) (\w+)", re.MULTILINE)


def requirements(tree: Path) -> list[str]:
    """Those that it imports and we do not replace, with the versions that it asks for."""
    needed = _imported(tree / PACKAGE) - REPLACED - _PROVIDED
    listed = list(_listed(tree))
    if "transformers" in needed and not listed:
        raise InputError(
            f"{tree} does not say which packages it needs: put the release's requirements.txt there"
        )
    listed += map(Requirement, _IMPLIED)
    return [str(each) for each in listed if _module_of(each) in needed]


def _module_of(requirement: Requirement) -> str:
    name = re.sub(r"[-.]", "_", requirement.name.lower())
    return _MODULE_OF.get(name, name)


def _imported(package: Path) -> set[str]:
    every = package.rglob("*.py")
    files = (file for file in every if _UNUSED.isdisjoint(file.relative_to(package).parts))
    return {name.decode().lower() for file in files for name in _IMPORT.findall(read_file(file))}


def _listed(tree: Path) -> Iterator[Requirement]:
    """A wheel has them in its metadata, and a checkout in requirements.txt."""
    lines: list[str] = []
    if metadata := min(tree.glob(f"{PACKAGE}-*.dist-info/METADATA"), default=None):
        lines = BytesHeaderParser().parsebytes(read_file(metadata)).get_all("Requires-Dist", [])
    elif (tree / "requirements.txt").is_file():
        lines = read_file(tree / "requirements.txt").decode("utf-8-sig", "replace").splitlines()
    for line in lines:
        try:
            requirement = Requirement(re.sub(r"(^|\s)#.*", "", str(line)).strip())
        except InvalidRequirement:
            continue  # a blank line or one of pip's options
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            requirement.marker = None
            yield requirement
