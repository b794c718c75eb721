"""In-flight batching: admission, scheduling, decoding and responses."""
