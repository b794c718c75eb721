import io
import textwrap
import tracemalloc

import pytest

from trtllm_gate.explain import blocks, explain_stream, explain_text
from trtllm_gate.explain.causes import ENTRIES
from trtllm_gate.records.signatures import CATALOGUE, find, root_cause

ERROR = "[TensorRT-LLM][ERROR]"
TEXTS = {
    "no-stand-in": "no stand-in for torch.ops.trtllm.new",
    "stand-in-error": "stand-in failed: KeyError(1)",
    "disk-full": "OSError: [Errno 28] No space left on device",
    "no-permission": "PermissionError: [Errno 13] Permission denied: '/cache'",
    "no-gpu": "ImportError: libcuda.so.1: cannot open shared object file",
    "out-of-memory": f"{ERROR} CUDA runtime error in ::cudaMallocAsync(ptr, n): out of memory",
    "mpi-setup": "There are not enough slots available in the system",
    "shared-memory": "NCCL WARN Error while creating shared memory segment /dev/shm/nccl-a",
    "executor-memory": "RuntimeError: Executor creation failed due to insufficient GPU memory.",
    "mpi-spawn": "mpi4py.MPI.Exception: MPI_ERR_SPAWN: could not spawn processes",
    "world-size": f"{ERROR} Assertion failed: MPI size 1 != TP size 2 * PP size 1",
    "missing-libpython": "ImportError: libpython3.10.so.1.0: cannot open shared object file",
    "moe-backend": "NotImplementedError: TRTLLMGenFusedMoE does not support SM120 and above.",
    "unsupported-gpu": f"{ERROR} Assertion failed: Unsupported architecture",
    "no-kernel-image": "CUDA error: no kernel image is available for execution on the device",
    "triton-backend": "unable to find backend library for backend 'tensorrtllm'",
    "killed": "mpirun noticed that process rank 6 exited on signal 9 (Killed).",
    "no-slots": "ValueError: No free slots",
    "lora-cache-full": f"{ERROR} PEFT Cache is full. Could not store taskId=3",
    "lora-not-cached": "LoRA task 0 not found in cache. Please send LoRA weights with request",
    "lora-rank": "Invalid low_rank (128). low_rank must be smaller than mMaxLowRank (64)",
    "not-a-model-folder": "Should have a `model_type` key in its config.json",
    "unknown-model-type": "model type `new` but Transformers does not recognize this architecture",
    "engine-only-argument": "The following arguments are specific to TensorRT backend",
    "unknown-keyword": "TypeError: LlmArgs.__init__() got an unexpected keyword argument 'a'",
    "nccl": f"{ERROR} Failed, NCCL error a.cpp:90 'invalid usage'",
    "hang": "Hang detected on rank 3 in PyExecutor.",
    "worker-failed": "RuntimeError: Executor worker returned error",
    "cuda-python": "ImportError: cannot import name 'cuda' from 'cuda' (unknown location)",
    "missing-library": "ImportError: libnvinfer.so.10: cannot open shared object file",
    "binary-mismatch": "libth_common.so: undefined symbol: _ZN3c106detail14torchCheckFail",
    "moved-api": "ImportError: cannot import name 'LLM' from 'tensorrt_llm._torch'",
    "engine-mismatch": f"{ERROR} Assertion failed: Failed to deserialize cuda engine.",
    "broadcast": "Broadcast has incompatible dimensions: 7 != 19 && 7 != 1 && 19 != 1.",
    "slice": "Encountered an error in forward function: slice 712 exceeds buffer size 471",
    "kv-leaf": f"Error in event loop: {ERROR} Assertion failed: isLeaf() (kvCacheManager.cpp:435)",
    "unschedulable": "    assert scheduled_batch.batch_size > 0, (",
    "padded-guide": "    assert logits.size(0) == len(scheduled_requests.context_requests) + len(",
    "kv-exhausted": "Can't allocate new blocks. No free blocks left.",
    "kv-too-short": "(1500) exceeds the KV cache manager's maximum supported length (1024)",
    "token-budget": "total_num_tokens (4100) should be less than or equal to max_num_tokens (4096)",
    "encoder-reuse": "Error in event loop: bad optional access",
    "multimodal-reuse": "Request requires multimodal_embed_mask_cumsum for chunked prefill",
    "cancelled-logits": "Trying to create tensor with negative dimension -1: [1, -1, 512]",
    "data-type": "Encountered an error in forwardAsync function: Incompatible data types: a != b",
    "encoder-limit": "Tensor 'encoder_max_input_length' has invalid shape (3000), expected in",
    "no-kernel": "No available XQA kernels are found for speculative decoding mode.",
    "kv-event-update": "AttributeError: 'NoneType' object has no attribute 'new_value'",
    "checkpoint": "RuntimeError: Required but not provided tensors:{'lm_head.weight'}",
    "int8-unsupported": "INT8/INT4 quantization is not supported on SM>=100.",
    "cross-kv-fraction": "Must set crossKvCacheFraction for encoder-decoder model",
    "encoder-length": "Encoder length (600) exceeds maximum encoder input length (512).",
    "prompt-length": "Prompt length (200) exceeds maximum input length (1).",
    "table-extra-ids": "Input token extra ids must be provided when enabling kv cache reuse",
    "beam-width": "Request beam width 1 is not equal to max_beam_width 8",
    "greedy-n": "ValueError: Greedy decoding in the LLM API does not allow multiple returns.",
    "n-above-batch": "sampling_params.n (9) cannot exceed max_batch_size (8)",
    "no-end-id": "ValueError: tokenizer is required to reset end_id if it is None",
    "drafting-overlap": "Drafting is not supported for selected executor loop.",
    "unknown-model": "ValueError: Unknown architecture for AutoModelForCausalLM: Bloom",
    "api-mismatch": "trtllm-build: error: unrecognized arguments: --disable_xqa",
    "kv-events-lost": "The event queue has reached the max size of 8. Events have been discarded.",
    "kv-events-rpc": "Error fetching kv events via RPC: no such method",
    "cuda-error": "Error Code 1: Cuda Runtime (an illegal memory access was encountered)",
    "invalid-shape": "Encountered an error in forwardAsync function: Invalid input shape",
    "event-loop": "Error in event loop: something new",
    "engine-step": "RuntimeError: Executing TRT engine failed step=1!",
    "step-error": "Encountered an error in forwardSync function: something new",
    "refused-request": "Encountered an error when fetching new request: something new",
    "segfault": "Fatal Python error: Segmentation fault",
    "assertion": f"{ERROR} Assertion failed: 16 != 40",
}
DRAFTS = "Speculative decoding (Medusa, or lookahead) with a prompt table breaks at batch > 1"
WHISPER = "encoder_output_length"
EMBEDDING = "LLaMAForCausalLM/transformer/vocab_embedding/__add___L322/ELEMENTWISE_SUM_0: "
PREFIXES = [
    "",
    "[rank1]: ",
    "[1,0]<stderr>:",
    "3: ",
    "2025-03-31T10:11:12.1234567Z [rank0]: ",
    "2025-03-31T10:11:12.123456789Z stderr F ",
    "[03/31/2025-10:11:12] ",
    "Mar  3 10:11:12 host python[77]: ",
    "triton-models-1  | ",
    "\x1b[36m(RayWorker pid=123)\x1b[0m ",
    "E   ",
    "#25 2528.0 ",
    "125.3 ",
    "[pod/llm-0/server] ",
    "build\tRun the tests\t2025-03-31T10:11:12.1234567Z ",
]


def shapes(detail):
    return f"{ERROR} IExecutionContext::inferShapes: Error Code 7: Internal Error ({detail})"


def broadcast(left, right, layer=""):
    sizes = f"{left} != {right} && {left} != 1 && {right} != 1"
    return shapes(f"{layer}Broadcast has incompatible dimensions: {sizes}.")


@pytest.mark.parametrize(("name", "text"), TEXTS.items())
def test_each_text_is_named(name, text):
    first = explain_text(f"starting\n\n{text}\ndone")[0]
    assert (first.id, first.line, first.text) == (name, 3, text.strip())


def test_every_entry_has_a_text_and_every_signature_an_entry():
    with_texts = {each.id for each in CATALOGUE if each.patterns}
    with_texts.remove("kv-no-free-block")  # which explain calls kv-exhausted
    assert TEXTS.keys() == {entry.id for entry in ENTRIES} >= with_texts


def test_a_missing_libpython_is_not_blamed_on_cuda():
    (finding,) = explain_text(TEXTS["missing-libpython"])
    assert "CUDA" not in finding.cause + finding.advice


@pytest.mark.parametrize("name", ["data-type", "table-extra-ids", "encoder-length"])
def test_refusals_that_tests_provoke_mean_nothing_to_the_harness(name):
    assert root_cause(find(TEXTS[name])) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (broadcast(2, 128), DRAFTS),
        (broadcast(4, 256), DRAFTS),
        (broadcast(128, 2), DRAFTS),
        (broadcast(22, 85), DRAFTS),  # a prompt of 21 beside a generating request
        (broadcast(63, 126), DRAFTS),
        (broadcast(2, 24), "Most likely, speculative decoding"),
        (broadcast(2, 24, EMBEDDING), DRAFTS),
        (broadcast(1500, 3000, EMBEDDING), DRAFTS),
        (shapes(f"{EMBEDDING}ISliceLayer has out of bounds access on axis 0"), DRAFTS),
        (shapes("ISliceLayer has out of bounds access on axis 0"), DRAFTS[1:]),
        (broadcast(3000, 1500), WHISPER),
        (broadcast(1500, 3000), WHISPER),
        (broadcast(126, 63), WHISPER),
        (broadcast(2999, 1500), WHISPER),
        (broadcast(1499, 1500), "odd number of frames"),
        (broadcast(4500, 3000, "WhisperEncoder/ELEMENTWISE_SUM_0: "), WHISPER),
        ("slice 1152000 exceeds buffer size 576000\n1  0x7f47d3710277", WHISPER),
        ("slice 576000 + 576000 exceeds buffer size 576000", WHISPER),
        ("Encoder length (3000) exceeds maximum encoder input length (1500)", "mel frames"),
        (broadcast(768, 3072), "no known cause"),
        (broadcast(0, 64), "no known cause"),
        (broadcast(2, 128, "Llama/transformer/layers/0/mlp/PROD_0: "), "no known cause"),
        (shapes("T5/relative_bias/SLICE_0: ISliceLayer has out of bounds access"), "no known"),
    ],
)
def test_the_numbers_choose_the_cause(text, cause):
    (finding,) = explain_text(text)
    assert cause in finding.cause


@pytest.mark.parametrize("prefix", PREFIXES)
def test_prefixes_colours_and_wrapping_change_nothing(prefix):
    for text in (broadcast(2, 128), broadcast(2, 24, EMBEDDING), "slice 64 exceeds buffer size 32"):
        (expected,) = explain_text(text)
        for width in range(30, 70, 3):
            cut = [text[at : at + width] for at in range(0, len(text), width)]
            for lines in (cut, textwrap.wrap(text, width)):
                log = "".join(f"{prefix}\x1b[31m{line}\x1b[0m\r\n" for line in lines)
                assert [finding.cause for finding in explain_text(log)] == [expected.cause]


def test_causes_come_first_and_each_is_reported_once():
    log = [TEXTS["engine-step"], TEXTS["broadcast"], broadcast(2, 128), broadcast(3000, 1500)]
    found = explain_text("\n".join([*log, broadcast(4, 256)]))
    assert [(f.line, f.symptom) for f in found] == [(3, False), (4, False), (2, False), (1, True)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[TRT] [W] CUDA lazy loading is not enabled\n[TensorRT-LLM][INFO] note: out of memory",
        '    raise RuntimeError(f"Executing TRT engine failed step={step}!")',
        '[rank0]:     logger.error(f"Error in event loop: {e}")',
    ],
)
def test_what_is_no_error(text):
    assert explain_text(text) == []


def test_a_message_is_read_whole_wherever_a_window_ends():
    wrapped = "\n".join(textwrap.wrap(broadcast(2, 24, EMBEDDING), 40))
    offset = explain_text(wrapped)[0].line
    for before in range(952, 962):
        (finding,) = explain_text(".\n" * before + wrapped + "\n." * 100)
        assert finding.line == before + offset
        assert DRAFTS in finding.cause


def test_a_long_line_is_cut_and_secrets_are_hidden(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789")
    (finding,) = explain_text(f"one\n{'x' * 131060} Error in event loop: hf_0123456789 {'y' * 999}")
    assert finding.line == 2
    assert "Error in event loop: *** y" in finding.text
    assert len(finding.text) < 500


def test_memory_does_not_grow_with_the_log(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK", 1 << 16)

    def peak(lines):
        log = io.StringIO(("x" * 200 + "\n") * lines + broadcast(2, 128))
        tracemalloc.start()
        assert explain_stream(log)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(20000) < 1.2 * peak(4000)
