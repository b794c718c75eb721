"""Finding what an upgrade breaks from source alone.

`sources` opens a release and `api` reads it. `scan` finds the uses in a user's files, without
knowing any release. `judge` tries each use on both releases, and `output` prints the differences.

`load_api` gives one release's API to other programs:

    api = load_api("TensorRT-LLM")  # a wheel, an environment, a checkout or a run folder
    request = api.find("tensorrt_llm.bindings.executor.Request")  # None if it is absent
    request.members["streaming"].kind  # "attribute"
    request.overloads[0].named("streaming").default  # False
    api.find("tensorrt_llm.LLM").backend  # "pytorch"
    api.build_command.flags["--gemm_plugin"].choices

A default is a Python value, `REQUIRED`, or `Computed(text)`. The kind `opaque` means that the
source does not show whether the name exists.
"""

from trtllm_gate.preflight.api.model import REQUIRED, Computed
from trtllm_gate.preflight.sources.open import load_api

__all__ = ["REQUIRED", "Computed", "load_api"]
