"""`tensorrt_llm.bindings` in a source tree, which has pybind11 or nanobind code and no stubs."""
