"""A regression suite that gates NVIDIA TensorRT-LLM upgrades."""

__version__ = "0.1.0"
