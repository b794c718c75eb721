"""The simulator's `trtllm-build`."""
