"""The sizes that a running server has chosen for itself."""

import re
from typing import TYPE_CHECKING

from trtllm_gate.records.services import CAPACITY, Capacity
from trtllm_gate.services.fitting import at_most

if TYPE_CHECKING:  # it imports openai, which takes a second
    from trtllm_gate.testkit.clients.server.connection import Server

# No endpoint gives it, and the PyTorch backend logs it each time that it has made a pool.
_LONGEST_SEQUENCE = re.compile(r"\bmax_seq_len=(\d+), max_num_requests=")


def capacity_of(server: "Server", asked_for: object, free_bytes: int) -> tuple[str, object]:
    """An output for the verdict. A server has statistics only once it has served a request.

    A sequence counts only up to the length that was `asked_for`: to lose more than that is no loss.
    """
    caches = [step["kvCacheStats"] for step in server.get("/metrics")]
    pool = max((cache["maxNumBlocks"] * cache["tokensPerBlock"] for cache in caches), default=None)
    output = server.process.output
    logged = _LONGEST_SEQUENCE.findall("".join(output.start)) if output else []
    longest = at_most(int(logged[-1])).applied_to(asked_for) if logged else None
    return CAPACITY, vars(Capacity(pool, longest, free_bytes))
