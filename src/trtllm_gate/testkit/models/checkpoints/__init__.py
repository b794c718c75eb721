"""Writers of TensorRT-LLM's checkpoint format."""
