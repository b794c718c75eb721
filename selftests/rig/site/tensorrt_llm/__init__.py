"""A fake runtime that misbehaves on request, in native code where that matters."""

import ctypes
import os
import subprocess
import sys

__version__ = os.environ.get("FAKE_VERSION", "1.0.0")
if "FAKE_SIMULATOR" in os.environ:
    __simulator__ = {"stock": os.environ["FAKE_SIMULATOR"] == "stock", "digest": "abc"}

BROADCAST = "[TRT] [E] Broadcast has incompatible dimensions: 2 != 128 && 2 != 1 && 128 != 1"


def capabilities():
    engines = "executor trtllm-build model-runner model-runner-cpp medusa prompt-table llm-tensorrt"
    return {*engines.split(), "engine-graph", "llm-pytorch"} - {os.environ.get("FAKE_LACKS")}


def log(text):
    os.write(2, f"{text}\n".encode())


def printf(text):
    """Buffered by the C library."""
    ctypes.CDLL(None).printf(b"%s\n", text.encode())


def hang():
    """Lock a mutex twice. Calls through PyDLL keep the GIL, and signals don't end the wait."""
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def segfault():
    ctypes.string_at(0)


def buggy():
    return sys.no_such_name


class Runtime:
    """Like `LLM`, it has a child that writes to the descriptors that it inherited."""

    def __init__(self):
        echo = 'while read -r line; do echo "$line" >&2; echo; done'
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(["sh", "-c", echo], stdin=pipe, stdout=pipe, bufsize=0)
        self.stuck = False

    def log_in_child(self, text):
        self.child.stdin.write(f"{text}\n".encode())
        self.child.stdout.readline()

    def shutdown(self):
        if self.stuck:
            hang()
        self.child.communicate()


exec(os.environ.get("FAKE_ON_IMPORT", ""))
