"""Tracing TensorRT-LLM objects, keyword dicts and command lines through Python source.

The reader steps through the code with symbolic values and takes every branch. It is built in
layers, each a subclass of the one before: `frame` (state), `containers` and `members`,
`expressions`, `library` and `calls`, `bindings` and `statements`. `program` drives it.
"""
