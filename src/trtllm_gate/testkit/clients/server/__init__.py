"""Starting `trtllm-serve`, and talking to it with the official `openai` client."""
