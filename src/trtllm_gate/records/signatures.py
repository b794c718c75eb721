"""The catalogue of error texts. A signature names a failure, so that two runs can be compared."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Flag, auto

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTEXT, _WIDE_CONTEXT = 200, 1000


class Trait(Flag):
    NONE = 0
    FATAL = auto()  # fails a test even when every call returned normally
    DEAD_LOOP = auto()  # nobody is left to answer, so the caller will wait for ever
    POISON = auto()  # the process cannot use the GPU again
    NOT_THE_RELEASE = auto()  # a fault of the machine or of this suite


@dataclass(frozen=True)
class Signature:
    id: str
    meaning: str
    patterns: tuple[str, ...]
    traits: Trait = Trait.NONE


NO_STAND_IN, NO_PERMISSION = "no-stand-in", "no-permission"
EVENT_LOOP = "event-loop"
OTHER_LOOP_ERROR = "other-loop-error"  # than that of the known issue which lists the test
API_MISMATCH = "api-mismatch"
INPUT_REJECTED = "input-rejected"
NOT_IN_SIMULATOR = "not-in-simulator"
MISSING_LIBRARY, THIRD_PARTY = "missing-library", "third-party-package"
CANNOT_START, NOT_STARTED = "cannot-start", "not-started"
MOST_STARTS = 2  # of a runtime that cannot start, in a whole run
REFUSED = "refused"  # of an `unsupported` test whose request was turned down in a proper way

# Causes come before their consequences: the first that was seen names the failure.
CATALOGUE = (
    Signature(
        "disk-full",
        "a disk is full",
        ("No space left on device", "Disk quota exceeded"),
        Trait.NOT_THE_RELEASE,
    ),
    Signature(
        NO_STAND_IN,
        "the release called native code for which a source target has no stand-in",
        ("no stand-in for ",),
        Trait.NOT_THE_RELEASE | Trait.FATAL | Trait.DEAD_LOOP,
    ),
    Signature(
        "stand-in-error",
        "a stand-in of a source target failed, which is a bug of trtllm-gate",
        ("stand-in failed: ",),
        Trait.NOT_THE_RELEASE | Trait.FATAL,
    ),
    Signature(
        "no-gpu",
        "there is no usable GPU or driver",
        (
            "no CUDA-capable device is detected",
            "No CUDA GPUs are available",
            "Found no NVIDIA driver",
            "CUDA driver version is insufficient",
            r"libcuda\.so\.1: cannot open",
        ),
        Trait.NOT_THE_RELEASE,
    ),
    Signature(
        "out-of-memory",
        "the GPU ran out of memory",
        (
            "CUDA out of memory",
            r"CUDA [^\n]{0,300}: out of memory",
            r"Cuda Runtime \(out of memory",
            "CUDA_ERROR_OUT_OF_MEMORY",
            "cudaErrorMemoryAllocation",
        ),
        Trait.NOT_THE_RELEASE,
    ),
    Signature(
        "mpi-setup",
        "MPI refuses to start a process on this machine",
        (
            "There are not enough slots available",
            "has detected an attempt to run as root",
            r"Exception in thread Thread-\d+ \(_manager_spawn\)",
        ),
        Trait.NOT_THE_RELEASE | Trait.FATAL | Trait.DEAD_LOOP,
    ),
    # These two have no text of their own: the probe reads them from a failed import's traceback.
    Signature(MISSING_LIBRARY, "a system library is missing", (), Trait.NOT_THE_RELEASE),
    Signature(THIRD_PARTY, "another package is missing or broken", (), Trait.NOT_THE_RELEASE),
    Signature(
        "broadcast",
        "two tensors in the engine disagree about a dimension",
        ("Broadcast has incompatible dimensions",),
        Trait.FATAL,
    ),
    Signature(
        "slice",
        "a slice reaches past the end of its tensor",
        (r"slice \d+ (?:\+ \d+ )?exceeds buffer size \d+", "ISliceLayer has out of bounds access"),
        Trait.FATAL,
    ),
    Signature(
        "kv-leaf",
        "a KV cache block was evicted while it had children",
        (r"Assertion failed: (?:isLeaf\(\)|mNextBlocks\.empty\(\))",),
        Trait.FATAL,
    ),
    Signature(
        "kv-no-free-block",
        "the KV cache had no block for a request that was admitted",
        ("No free block found", "No free blocks left"),
        Trait.FATAL,
    ),
    Signature(
        "unschedulable",
        "the scheduler found no request that it could run",
        ("fail to schedule any pending request",),
        Trait.FATAL | Trait.DEAD_LOOP,
    ),
    Signature(
        "padded-guide",
        "guided decoding met a batch that was padded for a CUDA graph",
        (r"assert logits\.size\(0\) == len\(scheduled_requests",),
        Trait.FATAL | Trait.DEAD_LOOP,
    ),
    Signature(
        "cuda-error",
        "a CUDA call failed",
        (
            r"CUDA (?:runtime error in|driver error|error:|error code=|ERROR:)",
            r"Error Code \d+: Cuda (?:Runtime|Driver) \(",
            "an illegal memory access was encountered",
            "device-side assert triggered",
        ),
        Trait.FATAL | Trait.POISON,
    ),
    Signature(
        EVENT_LOOP,
        "the runtime's event loop died",
        (
            "Error in event loop",
            # Every response passes through these threads.
            r"(?:Error|Exception) in thread (?:await_response|proxy_dispatch_result|fused_send)_",
            r'postproc_worker\.py", line \d+, in start',
            r"Exception in thread rpc_(?:server_thread|client_loop)",
        ),
        Trait.FATAL | Trait.DEAD_LOOP,
    ),
    Signature(
        API_MISMATCH,
        "a keyword, flag, name or checkpoint was rejected",
        (
            "unrecognized arguments: ",
            "got invalid argument",
            r"incompatible (?:function|constructor) arguments",
            "Extra inputs are not permitted",
            "Required but not provided tensors",
        ),
        Trait.NOT_THE_RELEASE,
    ),
    # These two have no text of their own: the plugin tells them from api-mismatch by the name.
    Signature(INPUT_REJECTED, "the release rejects a keyword, flag or option of yours", ()),
    Signature(NOT_IN_SIMULATOR, "the simulator lacks what was used", (), Trait.NOT_THE_RELEASE),
    Signature(
        "no-kernel",
        "the release has no attention kernel for this model on this GPU",
        ("is not supported by MMHA", "No available XQA kernels are found"),
    ),
    Signature(
        "invalid-shape",
        "the engine refused the shape of an input",
        ("Invalid input shape", "has invalid shape"),
    ),
    Signature("engine-step", "a step of the engine failed", ("Executing TRT engine failed",)),
    Signature("segfault", "native code read or wrote a bad address", ("Segmentation fault",)),
    # It comes last, since libraries also print this about optional caches and then carry on.
    Signature(
        NO_PERMISSION,
        "a file or folder, such as the cache, is closed to this user",
        (r"PermissionError: \[Errno (?:1|13)\]", r"OSError: \[Errno 30\]"),
        Trait.NOT_THE_RELEASE,
    ),
)

# A healthy release prints these with an error's words, and carries on: when the autotuner passes
# over a tactic, when a device has no memory pools, and in destructors at the exit of a process.
_HARMLESS = re.compile(
    r"\[Autotuner\] Failed when profiling|error in \S*cudaMemPool(?:Create|SetAttribute)"
    r"|driver shutting down|context is destroyed"
)

_COMPILED = [(entry, re.compile(pattern)) for entry in CATALOGUE for pattern in entry.patterns]
# For a pattern that is plain text, `in` rules out a match many times faster than a search does.
_PLAIN = {pattern for _, pattern in _COMPILED if re.fullmatch(r"[\w :-]+", pattern.pattern)}

Sightings = dict[Signature, str]
"""Signatures that were seen, each with the line on which it was seen."""


def find(text: str) -> Sightings:
    text = _COLOUR.sub("", text)
    seen: Sightings = {}
    for entry, pattern in _COMPILED:
        if pattern in _PLAIN and pattern.pattern not in text:
            continue
        for match in () if entry in seen else pattern.finditer(text):
            if not _HARMLESS.search(_line_around(match, _WIDE_CONTEXT)):
                seen[entry] = _line_around(match, _CONTEXT)
                break
    return seen


def root_cause(seen: Iterable[Signature]) -> Signature | None:
    return min(seen, key=CATALOGUE.index, default=None)


def having(trait: Trait, seen: Iterable[Signature] = CATALOGUE) -> list[Signature]:
    return [entry for entry in seen if trait in entry.traits]


def _line_around(match: re.Match[str], context: int) -> str:
    before = match.string[max(0, match.start() - context) : match.start()]
    after = match.string[match.end() : match.end() + context]
    return (before.rpartition("\n")[2] + match[0] + after.partition("\n")[0]).strip()


class CheckFailed(AssertionError):
    """A broken promise. `signature` names its kind, so that two runs' failures can be compared."""

    def __init__(self, signature: str, message: str) -> None:
        super().__init__(message)
        self.signature = signature
