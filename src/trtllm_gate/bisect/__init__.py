"""`trtllm-gate bisect`: the first release that an upgrade is blocked at."""
