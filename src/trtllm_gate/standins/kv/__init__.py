"""The paged KV cache: the reuse tree, allocation, events, and the rules for sharing it out."""
