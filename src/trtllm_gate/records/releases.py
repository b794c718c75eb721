"""What is known about TensorRT-LLM's releases, by version number."""

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from trtllm_gate.records.run import Runtime

CHECKED_AGAINST_SOURCE = ("0.15.0", "0.16.0.dev2024121000", "1.0.0", "1.3.0rc3")

_ENGINES = ("executor", "trtllm-build", "model-runner", "medusa", "prompt-table", "llm-tensorrt")
_PRESENT = {
    **dict.fromkeys(_ENGINES, ">=0.15.0.dev0,<=1.3.0rc20"),
    "llm-pytorch": ">=1.0.0rc0",
    "llm-whisper": ">=1.3.0rc25",
}
_ABSENT = dict.fromkeys(_ENGINES, ">=1.3.0rc22")

CAPABILITIES = frozenset(
    {*_PRESENT, "executor-kv-events", "llm-kv-events", "ngram", "kv-manager-v2"}
)


def in_range(version: str, versions: str) -> bool:
    """Whether `version` is in the PEP 440 range `versions`. Pre-releases count."""
    try:
        return SpecifierSet(versions).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def surprises(runtime: Runtime) -> list[str]:
    """Where the probe disagrees with what this version is known to have."""
    version, found = runtime.version, runtime.capabilities
    expected = {name for name, versions in _PRESENT.items() if in_range(version, versions)}
    removed = {name for name, versions in _ABSENT.items() if in_range(version, versions)}
    claims = (
        (expected - found, "has", "the probe did not find it"),
        (removed & found, "no longer has", "the probe found it"),
    )
    return [
        f"version {version} {verb} {', '.join(sorted(names))}, but {but}"
        for names, verb, but in claims
        if names
    ]
