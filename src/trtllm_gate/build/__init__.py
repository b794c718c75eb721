"""From a recipe to an engine: `trtllm-build`, and the cache that all workers share."""
