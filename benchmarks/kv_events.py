"""The KV event checker's time, for a quarter of a million events and for a million."""

import random
import time

from trtllm_gate.testkit.checks.kv_tree import assert_sound_events
from trtllm_gate.testkit.clients.kv_events import Created, Event, Removed, Stored

BLOCK = 32


def history(count: int) -> tuple[list[Event], list[tuple[int, ...]]]:
    """Each request stores two full blocks and a partial one, an event each, and is then evicted."""
    draw, events, sequences = random.Random(0), [Created(0, 1000)], []
    while len(events) < count:
        tokens = tuple(draw.randbytes(2 * BLOCK + 10))
        first = len(events)
        for part, block in enumerate(range(first, first + 3)):
            chain = ((block, tokens[:-1][part * BLOCK : (part + 1) * BLOCK]),)
            events.append(Stored(block, block - 1 if part else None, chain))
        events.append(Removed(len(events), (first,)))
        sequences.append(tokens)
    return events, sequences


for count in (250_000, 1_000_000):
    events, sequences = history(count)
    began = time.process_time()
    tally = assert_sound_events(events, sequences, BLOCK, strict=True)
    print(f"{len(events)} events: {time.process_time() - began:.1f} s of CPU time; {tally}")
