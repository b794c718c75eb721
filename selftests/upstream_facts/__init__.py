"""What TensorRT-LLM 1.0.0's own C++ Executor did, and tests that hold the simulator to it.

The data files were recorded by hand, with the functions of `replay.py`, on that release's host code
running on a CPU. They are observations: when a test here fails, mend the simulator and leave the
data. The engine was that of engines/llama.toml.
"""
