"""The architectures that the installed release has on PyTorch."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from trtllm_gate.testkit.models.networks import is_implemented
from trtllm_gate.testkit.outcomes import not_testable, unsupported

_REGISTRATION = re.compile(r"""^@register_auto_model\(\s*["'](\w+)""", re.MULTILINE)


@cache
def registered_architectures() -> frozenset[str]:
    """From its registry and from its files, since a release may import a model only on demand."""
    models = import_module("tensorrt_llm._torch.models")
    registry = getattr(getattr(models, "modeling_utils", None), "MODEL_CLASS_MAPPING", ())
    files = (file for folder in models.__path__ for file in Path(folder).rglob("*.py"))
    written = (name for file in files for name in _REGISTRATION.findall(file.read_text("utf-8")))
    return frozenset({*registry, *written})


def require_architecture(architecture: str) -> None:
    """End the test unless both the release and the oracle have it. Dropping one is thus a loss."""
    if architecture not in registered_architectures():
        unsupported(f"this release has no {architecture}")
    if not is_implemented(architecture):
        not_testable(f"this release's transformers, which is the oracle, has no {architecture}")


def require_fp8() -> None:
    if import_module("tensorrt_llm._utils").get_sm_version() < 89:
        not_testable("FP8 needs a GPU of the Ada generation or later")
