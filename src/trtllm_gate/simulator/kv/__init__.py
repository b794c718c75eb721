"""The paged KV cache: memory, the reuse tree, allocation and events."""
