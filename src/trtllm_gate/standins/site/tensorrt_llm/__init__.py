"""Not TensorRT-LLM: this loads the tree that trtllm-gate selected, which then takes its place."""

from trtllm_gate.standins.hook import import_release

import_release()
