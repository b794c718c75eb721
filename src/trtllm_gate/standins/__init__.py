"""Runs a release's own Python on a CPU, by standing in for its native half.

`switch` selects a tree for child processes. There, `hook` imports the tree unchanged, and gives
its modules their own view of the world: a torch that seems to have a GPU (`cuda/`), compiled
bindings (`bindings/`), kernels (`kernels/`), TensorRT (`engines/`) and MPI. Everything else that is
native is a stub, which raises `NoStandIn` when it is really used.
"""
