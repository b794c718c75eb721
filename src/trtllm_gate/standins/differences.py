"""The one table of native behaviour that differs between releases, and that no file declares.

Each row was read in the C++ of 1.0.0 and 1.3.0rc3. A release is never asked for its version number.
It gets the column of the runtime that it has, which its attention operator gives away.
"""

import functools
from dataclasses import dataclass

from trtllm_gate.standins import release
from trtllm_gate.standins.declarations import ATTENTION_OPERATOR


@dataclass(frozen=True)
class Differences:
    # A sequence that outgrows its window is written round and round in the window's blocks.
    # Otherwise it lets go of the blocks that have left the window.
    has_cyclic_window: bool
    # Evicting a block removes its children first, each with an event. Otherwise they are detached.
    evicts_children_first: bool
    # The binding leaves out an argument of the C++ constructor, so `copy_on_partial_reuse` takes
    # the place of `enable_partial_reuse`.
    shifts_partial_reuse: bool
    # Rewinding a sequence that has been removed does nothing. Otherwise it is an error.
    forgives_late_rewinds: bool
    # A request in the state GENERATION_TO_COMPLETE streams its tokens, and is not scheduled again.
    winds_down_requests: bool
    # nanobind takes None only for an argument that defaults to None. pybind11 takes it for any.
    refuses_none_without_default: bool


OLDER = Differences(
    has_cyclic_window=True,
    evicts_children_first=True,
    shifts_partial_reuse=True,
    forgives_late_rewinds=False,
    winds_down_requests=False,
    refuses_none_without_default=False,
)
NEWER = Differences(
    has_cyclic_window=False,
    evicts_children_first=False,
    shifts_partial_reuse=False,
    forgives_late_rewinds=True,
    winds_down_requests=True,
    refuses_none_without_default=True,
)


@functools.cache
def current() -> Differences:
    return OLDER if ATTENTION_OPERATOR in release.declarations() else NEWER
