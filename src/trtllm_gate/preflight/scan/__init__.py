"""Finding the uses of TensorRT-LLM in a user's files, without knowing any release."""
