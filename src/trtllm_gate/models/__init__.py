"""Seeded tiny models, their inputs, TensorRT-LLM checkpoint writers and float32 oracles."""
