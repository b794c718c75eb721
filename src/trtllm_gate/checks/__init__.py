"""Pure checkers of recorded data. They import neither torch nor tensorrt_llm."""
