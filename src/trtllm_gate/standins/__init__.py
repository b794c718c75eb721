"""Runs a release's own Python on a CPU, by standing in for its native half.

`switch` selects a tree for child processes. There, `hook` imports the tree unchanged, and gives
its modules their own view of the world: a torch that seems to have a GPU (`cuda/`), compiled
bindings (`bindings/`), kernels (`kernels/`), TensorRT (`engines/`) and MPI. Everything else that is
native is a stub, which raises `NoStandIn` when it is really used.

The pretended machine has one H100, whose CUDA graphs are recorded and replayed, and one MPI rank.
Only the release's modules see it, so the oracles use the real torch.

No stand-in asks for a version number. The bindings' classes, fields and arguments are those that
the release declares (`declarations`), and `differences` has the behaviour that no file shows.

To add a stand-in, write it from the real one's behaviour, and register it with
`stubs.provide("the.module", ...)`.

- A class of values is a `Struct`, and any other class is a `Native`.
- Decorate a GPU kernel with `@kernel`, so that a CUDA graph records it.
- Raise what the real one raises through `check()` or `refusal()`. Any other exception is logged as
  `stand-in failed`, which is inconclusive.
- Raise `NoStandIn` for a case that you do not handle. Never ignore an argument that changes the
  result.
- Test it against plain torch in selftests/standins/.

Three oddities of the C++ are kept on purpose, because upstream's bugs depend on them. A request
that ends leaves its tokens for reuse, whether or not they were computed. A block that moves to the
host gives an event with no priority. And on 1.0, `enable_partial_reuse` has no effect.
"""
