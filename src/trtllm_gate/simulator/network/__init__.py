"""The networks, in PyTorch, computed from a built engine and a paged KV cache."""
