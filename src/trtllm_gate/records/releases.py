"""What is known about TensorRT-LLM's releases: their capabilities, by version number."""

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from trtllm_gate.records.run import SIMULATOR, SOURCE, Runtime

CHECKED_AGAINST_SOURCE = ("0.15.0", "0.16.0.dev2024121000", "1.0.0", "1.3.0rc3")


@dataclass(frozen=True)
class Capability:
    """Something that a test can need. `testkit.compat` probes a release for each one."""

    meaning: str
    present: str = ""
    """The versions that are known to have it, as a PEP 440 range."""
    absent: str = ""
    """The versions that are known to have lost it."""
    not_testable_on: str = ""
    """The kind of target that cannot test it, whether or not the release has it."""


def _of_engines(meaning: str, not_testable_on: str = "") -> Capability:
    return Capability(meaning, ">=0.15.0.dev0,<=1.3.0rc20", ">=1.3.0rc22", not_testable_on)


CAPABILITIES = {
    "executor": _of_engines("the C++ Executor", not_testable_on=SOURCE),
    "executor-kv-events": Capability("the Executor's KV cache events", not_testable_on=SOURCE),
    "llm-tensorrt": _of_engines("the LLM class on the C++ Executor", not_testable_on=SOURCE),
    "trtllm-build": _of_engines("building engines"),
    "model-runner": _of_engines("the Python runtime for engines"),
    "model-runner-cpp": _of_engines("ModelRunnerCpp", not_testable_on=SIMULATOR),
    "engine-graph": _of_engines("the release's own engine graphs", not_testable_on=SIMULATOR),
    "medusa": _of_engines("Medusa"),
    "prompt-table": _of_engines("prompt tables"),
    "llm-pytorch": Capability("the LLM class on PyTorch", present=">=1.0.0rc0"),
    "llm-kv-events": Capability("the LLM class's KV cache events"),
    "llm-whisper": Capability("Whisper on PyTorch", present=">=1.3.0rc25"),
    "ngram": Capability("NGram speculation"),
    "kv-manager-v2": Capability("the second KV cache manager"),
    "kv-tree": Capability("the C++ KV cache tree", not_testable_on=SOURCE),
    "native-settings": Capability("rarer settings of the native code", not_testable_on=SOURCE),
    "cpp-decoder": Capability("the C++ decoder's kernels", not_testable_on=SOURCE),
    "attention-window": Capability("a sliding attention window", not_testable_on=SIMULATOR),
    "beam-cache": Capability("beams that reuse blocks or are paused", not_testable_on=SIMULATOR),
    "sampling-options": Capability("the rarer sampling options", not_testable_on=SIMULATOR),
    "tokenizer": Capability("text in and text out", not_testable_on=SIMULATOR),
    "serve": Capability("trtllm-serve", not_testable_on=SIMULATOR),
    "eagle3": Capability("Eagle3 speculation", not_testable_on=SIMULATOR),
    "eagle3-two-models": Capability("Eagle3 as a second model", not_testable_on=SIMULATOR),
    "draft-model": Capability("speculation with a draft model", not_testable_on=SIMULATOR),
    "lora": Capability("LoRA adapters", not_testable_on=SIMULATOR),
    "guided-decoding": Capability("guided decoding", not_testable_on=SIMULATOR),
    "bfloat16": Capability("bfloat16", not_testable_on=SIMULATOR),
    "architectures": Capability("architectures other than Llama", not_testable_on=SIMULATOR),
    "graph-padding": Capability("batches padded for CUDA graphs", not_testable_on=SIMULATOR),
    "cache-salt": Capability("a salt for a request's cached blocks", not_testable_on=SIMULATOR),
    "kv-retention": Capability("priorities for cached blocks", not_testable_on=SIMULATOR),
    "request-metrics": Capability("counts and times of requests", not_testable_on=SIMULATOR),
}


def in_range(version: str, versions: str) -> bool:
    """Whether `version` is in the PEP 440 range `versions`. Pre-releases count."""
    try:
        return SpecifierSet(versions).contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def surprises(runtime: Runtime) -> list[str]:
    """Where the probe disagrees with what this version is known to have."""
    missing, unexpected = [], []
    for name, capability in sorted(CAPABILITIES.items()):
        if name in runtime.capabilities:
            if capability.absent and in_range(runtime.version, capability.absent):
                unexpected.append(name)
        elif is_unknown(name, runtime):
            continue
        elif capability.present and in_range(runtime.version, capability.present):
            missing.append(name)
    release, found = f"version {runtime.version}", []
    if missing:
        found.append(f"{release} has {', '.join(missing)}, but the probe did not find it")
    if unexpected:
        found.append(f"{release} no longer has {', '.join(unexpected)}, but the probe found it")
    return found


def is_unknown(name: str, runtime: Runtime) -> bool:
    """The simulator has no copy of some features, so it can't tell whether a release has them."""
    return runtime.kind == SIMULATOR == CAPABILITIES[name].not_testable_on
