"""Not TensorRT-LLM: trtllm-gate's simulator, on the path of the processes that select it."""

from trtllm_gate.simulator.package import populate

populate()
