"""Not TensorRT: this puts trtllm-gate's stand-in in its place."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("trtllm_gate.standins.engines.tensorrt")
