"""What answers to TensorRT-LLM's names. Every public name here must exist upstream."""
