"""Each log marks its first real error with >>>, which is taken out before it is read."""

import io
import json
import textwrap

import pytest

from trtllm_gate.explain.analysis import analyse
from trtllm_gate.explain.lines import Weight

LOGS = {
    "ahead of its wrappers": """
        RuntimeError: Executor worker returned error
        [01/02/2026-10:00:00] [TRT-LLM] [RANK 1] [E] Traceback (most recent call last):
          File "/opt/tensorrt_llm/executor/worker.py", line 7, in main
            raise ValueError("error: only quoted")
        >>>ValueError: seven heads cannot be split
        MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD
    """,
    "ahead of its echo": """
        >>>[TRT-LLM] [RANK 0] [E] Failed to initialize executor on rank 0: a new reason
        Traceback (most recent call last):
          File "a.py", line 1, in <module>
            start()
        ValueError: a new reason
    """,
    "a lead-in with nothing after it": """
        [TRT-LLM] [E] Error in event loop:
        [TRT-LLM] [E] Traceback (most recent call last):
          File "a.py", line 1, in loop
            assert ready
        >>>AssertionError
    """,
    "warnings that sound like errors": """
        [TensorRT-LLM][WARNING] [json.exception.type_error.302] type must be array
        a.py:3: UserWarning: Failed to load a plugin: ImportError: no such thing
        E0000 00:00:17.1 12 cuda_fft.cc:4] Unable to register cuFFT factory
        ERROR: pip's dependency resolver does not take all packages into account
        export TLLM_LOG_LEVEL=ERROR
        [TRT] [E] Error Code: 9: Skipping tactic 0x1 due to exception
        >>>[TRT] [E] IBuilder::buildSerializedNetwork: Error Code 4: Internal Error (no plan)
        AssertionError: Engine building failed, please check the error log.
    """,
    "an exception in a destructor": """
        Exception ignored in: <function Runner.__del__>
        Traceback (most recent call last):
          File "a.py", line 2, in __del__
            self.close()
        AttributeError: no session
        Traceback (most recent call last):
          File "<stdin>", line 1, in <module>
        >>>queue.Full
    """,
    "a lookup that was handled": """
        Traceback (most recent call last):
          File "a.py", line 2, in load
            kind = KINDS[name]
        KeyError: 'novel'

        During handling of the above exception, another exception occurred:

        Traceback (most recent call last):
          File "a.py", line 4, in load
            raise ValueError(
        >>>ValueError: there is no model of the kind novel
    """,
    "the cause of a chain": """
        >>>OSError: the weights are unreadable

        The above exception was the direct cause of the following exception:

        RuntimeError: loading stopped
    """,
    "an uncaught native exception": """
        terminate called after throwing an instance of 'std::length_error'
        >>>  what():  vector too long
        [host:7] Signal: Aborted (6)
    """,
    "a crash": """
        >>>[host:7] Signal: Segmentation fault (11)
        mpirun noticed that process rank 0 exited on signal 11
    """,
    "triton": """
        I0102 10:00:00.1 7 server.cc:3] "no error so far"
        >>>E0102 10:00:00.2 7 model_lifecycle.cc:6] "failed to load 'llm' version 1: no backend"
        error: creating server: Internal - failed to load all models
    """,
    "a level on every line": """
        ERROR 01-02 10:00:00 [core.py:3] Traceback (most recent call last):
        ERROR 01-02 10:00:00 [core.py:3]   File "a.py", line 1, in step
        ERROR 01-02 10:00:00 [core.py:3]     total = a + b
        ERROR 01-02 10:00:00 [core.py:3]             ~~^~~
        >>>ERROR 01-02 10:00:00 [core.py:3] TypeError: cannot add these
    """,
    "a dump of the stacks": """
          File "a.py", line 2, in wait
            lock.acquire()
        Time: 3 s
        >>>| llm | 1 | UNAVAILABLE: Internal: a key is missing |
    """,
    "a progress bar": "\n>>>" + "Loading:  10%\r" * 2000 + "MemoryError\n",
    "a server's reply": """
        fastapi.exceptions.HTTPException: 500: inference went wrong
        >>>E0102 10:00:00.2 7 serve.cpp:2] request 3 failed with error: the pool is empty
    """,
    "nccl": """
        host:1:1 [0] NCCL INFO Using network Socket
        >>>host:1:1 [0] init.cc:9 NCCL WARN Duplicate GPU detected
        [TensorRT-LLM][ERROR] Failed, NCCL error a.cpp:9 'invalid usage'
    """,
    "pip": """
        error: subprocess-exited-with-error
        error: metadata-generation-failed
        >>>ERROR: No matching distribution found for a-package
    """,
    "the linker": """
        as an error in a later release.
        /usr/bin/ld: warning: a library is old
        >>>/usr/bin/ld: a.o: file format not recognized
        collect2: error: ld returned 1 exit status
    """,
    "a command line": "usage: serve\n>>>serve: error: argument --tp: invalid int value",
    "a known text with no mark": "starting\n>>>slice 7 exceeds buffer size 4",
}


def first_error(log):
    return analyse(io.BytesIO(log.encode())).first_error


def in_docker_json(line):
    return json.dumps({"log": f"{line}\n", "stream": "stderr"})


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize(
    "dress", [str, "2026-01-02T10:00:00.1Z [rank3]: \x1b[31m{}\r".format, in_docker_json]
)
def test_the_first_real_error(name, dress):
    lines = textwrap.dedent(LOGS[name]).split("\n")
    (marked,) = (number for number, line in enumerate(lines, 1) if line.startswith(">>>"))
    error = first_error("\n".join(dress(line.removeprefix(">>>")) for line in lines))
    assert (error.line, error.weight) == (marked, Weight.REAL)
    assert lines[marked - 1].removeprefix(">>>").split()[-1] in error.text


@pytest.mark.parametrize(
    ("log", "rank"),
    [
        ("[TRT-LLM] [RANK 2] [E] it broke", 2),
        ("[rank3]: ValueError: it broke", 3),
        ("[1,4]<stderr>:ValueError: it broke", 4),
        (" 5: ValueError: it broke", 5),
        ("[TensorRT-LLM][ERROR][6] it broke", 6),
        ("[TRT-LLM] [RANK 7] [E] Traceback (most recent call last):\nValueError: it broke", 7),
        ("[TRT-LLM] [RANK 1] [I] ready\nValueError: it broke", None),
    ],
)
def test_the_rank(log, rank):
    assert first_error(log).rank == rank


def test_the_release_is_that_of_the_run_that_failed():
    old, new = "TensorRT-LLM version: 0.16.0\n", "TensorRT LLM version: 1.3.0rc3\n"
    assert first_error(f"{old}{new}ValueError: x\n{old}").release == "1.3.0rc3"
    glued = "TensorRT-LLM version: 0.9.0.dev2024020600Traceback\nValueError: x"
    assert first_error(glued).release == "0.9.0.dev2024020600"
    assert first_error(f"ValueError: x\n{old}").release == "0.16.0"
    assert first_error("[TensorRT-LLM][INFO] Engine version 0.9.0\nValueError: x").release is None


def test_a_message_that_goes_on_is_quoted_with_its_next_lines():
    error = first_error("ValidationError: 1 validation error for Args\nsize\n  too small\nbye")
    assert error.text.endswith("for Args size too small")


def test_a_traceback_on_one_line():
    log = r'E0102 10:00:00.2 7 model.py:6] "Traceback (most recent call last):\n  File \"a.py\", '
    assert first_error(log + r"line 1, in f\n    g()\nOSError: gone").text == "OSError: gone"


def test_a_wrapper_stands_in_when_there_is_nothing_else():
    assert first_error("RuntimeError: Executor worker returned error").weight is Weight.WRAPPER


def test_a_healthy_log_has_no_error():
    log = 'INFO: "GET /health" 200\n[TRT-LLM] [W] Error bars are off\nerrors: 0\nFailed requests: 0'
    assert first_error(log) is None
