"""`trtllm-gate doctor`: whether this machine can run the suite, and what to mend."""
