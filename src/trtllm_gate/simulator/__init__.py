"""A small imitation of TensorRT-LLM, which `switch` selects for child processes.

It answers to `import tensorrt_llm` and `trtllm-build` in the processes that select it. It computes
real tokens from the converted checkpoint alone, in float32 on a CPU and in float16 on a GPU, with a
paged KV cache and in-flight batching. It shares no model code with the oracles.

Like upstream, it joins a batch's clips before Whisper's convolutions, uses the tanh GELU, detaches
and takes over blocks with no event, and drops events when their buffer is full. It accepts overlap
scheduling, CUDA graphs and weight streaming, and does nothing for them. Its KV manager V2 is V1
with a larger pool and a host tier.

Its bindings, block cache, scheduling rules and sampler are those of the stand-ins. What is here
replaces upstream's Python and its Executor. `tox -e upstream` holds its names to a source tree.
"""
