"""Memory levels off under very many short requests, with statistics that nobody fetches.

https://github.com/NVIDIA/TensorRT-LLM/issues/13777
"""

import time
from concurrent.futures import ThreadPoolExecutor

from fixtures.server import SLOTS, body, served_in_bulk
from fixtures.setups import on
from fixtures.tokenizer import conversation
from trtllm_gate.plugin.worker.memory import MemoryWatch
from trtllm_gate.plugin.worker.timeouts import timeouts_of
from trtllm_gate.testkit.server.answers import assert_choices

FEWEST_ROUNDS, REQUESTS_IN_A_ROUND = 40, 50


@on(served_in_bulk)
def test_memory_levels_off(server, gate, request):
    """2,000 requests show a leak of about 15 kB in each. `--soak SECONDS` finds smaller ones."""

    def chat(number):
        assert_choices(server.ask(**body(conversation(number), 2, stream=number % 2 == 1)))

    memory, rounds, end = MemoryWatch(), 0, time.monotonic() + request.config.option.soak
    with ThreadPoolExecutor(2 * SLOTS) as threads, gate.off_the_clock():
        while rounds < FEWEST_ROUNDS or time.monotonic() < end:
            gate.clock.allow("a round of requests", timeouts_of(request.node).call)
            first = rounds * REQUESTS_IN_A_ROUND
            list(threads.map(chat, range(first, first + REQUESTS_IN_A_ROUND)))
            memory.sample()
            rounds += 1
    memory.assert_level()
