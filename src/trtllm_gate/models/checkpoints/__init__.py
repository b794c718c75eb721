"""Writers of TensorRT-LLM checkpoints. Upstream's converters are not in its wheel."""
