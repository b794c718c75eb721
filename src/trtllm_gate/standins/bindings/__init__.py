"""`tensorrt_llm.bindings`: the compiled classes that the release's Python touches."""
