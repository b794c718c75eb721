"""Tracing TensorRT-LLM objects, keyword dicts and command lines through Python source.

The reader steps through the code with symbolic values and takes every branch. Its state is a
`Frame`, which plain functions pass along. Each module uses only those after it: `program`,
`statements`, `expressions`, `calls`, `library`, `objects`. The one way back up is `Frame.invoke`.
"""
