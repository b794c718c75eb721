"""Memory levels off under very many short requests, with statistics that nobody fetches.

https://github.com/NVIDIA/TensorRT-LLM/issues/13777
"""

from concurrent.futures import ThreadPoolExecutor

from fixtures.setups.server import SLOTS, served_in_bulk
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import conversation
from trtllm_gate.testkit.setups import on

FEWEST_ROUNDS, REQUESTS_IN_A_ROUND = 40, 50


@on(served_in_bulk)
def test_memory_levels_off(server, soak_memory):
    """2,000 requests show a leak of about 15 kB in each. `--soak SECONDS` finds smaller ones."""

    def chat(number):
        assert_choices(server.ask(**body(conversation(number), 2, stream=number % 2 == 1)))

    def play_round(number):
        first = number * REQUESTS_IN_A_ROUND
        list(threads.map(chat, range(first, first + REQUESTS_IN_A_ROUND)))

    with ThreadPoolExecutor(2 * SLOTS) as threads:
        soak_memory(play_round, FEWEST_ROUNDS)
