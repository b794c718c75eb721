"""A stand-in for TensorRT-LLM. Nothing outside it imports anything but `switch`."""
