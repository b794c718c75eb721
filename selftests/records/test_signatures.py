import pytest

from trtllm_gate.records.signatures import CATALOGUE, Trait, find, having, root_cause
from trtllm_gate.util.logs import excerpt
from trtllm_gate.watchdog.log_scanner import LogScanner

CUDA = "[TensorRT-LLM][ERROR] CUDA runtime error in"
EXAMPLES = [
    ("Broadcast has incompatible dimensions: 3000 != 1500\nInvalid input shape", "broadcast"),
    ("Executing TRT engine failed step=1!\nISliceLayer has out of bounds access", "slice"),
    ("slice 1152000 exceeds buffer size 576000", "slice"),
    ("slice 8 + 4 exceeds buffer size 10", "slice"),
    ("Error in event loop: [TensorRT-LLM][ERROR] Assertion failed: isLeaf()", "kv-leaf"),
    ("Assertion failed: mNextBlocks.empty()", "kv-leaf"),
    ("Error in event loop: fail to schedule any pending request, probably", "unschedulable"),
    (
        "    assert logits.size(0) == len(scheduled_requests.context_requests) + len(",
        "padded-guide",
    ),
    ('  File "/opt/tensorrt_llm/executor/postproc_worker.py", line 206, in start', "event-loop"),
    ("Error in event loop: bad optional access", "event-loop"),
    ("[TRT-LLM] [E] Error in thread await_response_thread: 0", "event-loop"),
    ("[TRT-LLM] [E] Error in thread proxy_dispatch_result_thread: 7", "event-loop"),
    ("Error in event loop: No free block found. This shouldn't happen!", "kv-no-free-block"),
    ("PermissionError: [Errno 13] Permission denied: '/cache'", "no-permission"),
    ("OSError: [Errno 30] Read-only file system: '/cache'", "no-permission"),
    (f"{CUDA} cudaEventSynchronize(get()): an illegal memory access was encountered", "cuda-error"),
    ("RuntimeError: CUDA \x1b[31merror:\x1b[0m misaligned address", "cuda-error"),
    (f"{CUDA} ::cudaMallocAsync(ptr, n, mCudaStream->get()): out of memory", "out-of-memory"),
    (f"{CUDA} cudaGetDevice(&id): no CUDA-capable device is detected", "no-gpu"),
    ("OSError: [Errno 28] No space left on device", "disk-full"),
    ("There are not enough slots available in the system", "mpi-setup"),
    ("Exception in thread Thread-1 (_manager_spawn):", "mpi-setup"),
    (f"{CUDA} a(): driver shutting down\n{CUDA} b(): misaligned address", "cuda-error"),
    ("trtllm-build: error: unrecognized arguments: --enable_xqa", "api-mismatch"),
    ("Head size 40 is not supported by MMHA.", "no-kernel"),
    ("Encountered an error in forwardAsync function: Invalid input shape", "invalid-shape"),
    ("RuntimeError: Executing TRT engine failed step=1!", "engine-step"),
    ("no stand-in for torch.ops.trtllm.new", "no-stand-in"),
    ("Error in event loop: 1\nstand-in failed: KeyError: 1", "stand-in-error"),
    ("Fatal Python error: Segmentation fault", "segfault"),
]


@pytest.mark.parametrize(("text", "signature"), EXAMPLES)
def test_the_cause_names_the_text(text, signature):
    assert root_cause(find(text)).id == signature


def test_every_signature_has_an_example():
    assert {signature for _, signature in EXAMPLES} == {e.id for e in CATALOGUE if e.patterns}


def test_the_fatal_signatures():
    fatal = {"broadcast", "slice", "unschedulable", "kv-leaf", "cuda-error", "event-loop"}
    fatal |= {"padded-guide", "kv-no-free-block", "no-stand-in", "stand-in-error", "mpi-setup"}
    assert {entry.id for entry in having(Trait.FATAL)} == fatal


@pytest.mark.parametrize(
    "text",
    [
        "[TRT] [W] CUDA lazy loading is not enabled",
        "[TensorRT-LLM][INFO] [MemUsageChange] Allocated 0.01 GiB for max tokens in paged KV cache",
        "Encountered an error when fetching new request: Encoder length (3002) exceeds maximum",
        "[Autotuner] Failed when profiling runner=A, tactic=3. Error: CUDA out of memory",
        f"{CUDA} cudaMemPoolCreate(&memPool, &poolProps): operation not supported",
        "[TRT] [E] Error Code 1: Cuda Runtime (driver shutting down)",
        f"{CUDA} ::cudaFreeAsync(ptr, stream): context is destroyed",
    ],
)
def test_ordinary_output_has_no_signature(text):
    assert find(text) == {}


def test_a_sighting_is_one_short_line():
    (line,) = find(f"before\n{'x' * 5000} Error in event loop: why\nafter").values()
    assert line.endswith("x Error in event loop: why")
    assert len(line) < 500


@pytest.mark.parametrize("padding", [0, (1 << 20) - 8])
def test_a_text_is_found_across_reads_and_chunks(tmp_path, padding):
    log, earlier = tmp_path / "log", b"Invalid input shape\n"
    log.write_bytes(earlier + b"\xff" * padding + b"Error in ev")
    scanner = LogScanner(log, len(earlier))
    assert scanner.advance() == {}
    log.write_bytes(log.read_bytes() + b"ent loop\n")
    for reader in (scanner, LogScanner(log, len(earlier))):
        assert [signature.id for signature in reader.advance()] == ["event-loop"]


def test_an_excerpt_keeps_both_ends(tmp_path):
    (log := tmp_path / "log").write_text("".join(f"line {n}\n" for n in range(10000)))
    text = excerpt(log, 0, log.stat().st_size, 200)
    assert text.startswith("line 0\n")
    assert text.endswith("line 9999\n")
    assert len(text) < 300
