"""What a server shows of its features. scenarios/features.py has the probes of other runtimes."""

import re

from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.request import Request

_AT_LEVEL_INFO = "[I]"
_CAPTURES_GRAPHS = re.compile(r"CUDA graph (instances|capture) for [1-9]")


def captures_graphs(start_log: str) -> bool:
    """Only its log tells, so a server that logs too little is believed."""
    return _AT_LEVEL_INFO not in start_log or bool(_CAPTURES_GRAPHS.search(start_log))


def takes_prompts_in_chunks(client: Client, max_num_tokens: int) -> bool:
    """Without chunks, a prompt beyond the budget of one step is refused."""
    return client.ask(Request([5] * (max_num_tokens + 8), 1)).error is None


def counts_cached_tokens(client: Client) -> bool | None:
    """Whether the usage of a repeated prompt has cached tokens. None if it has no such count."""
    request = {"prompt": list(range(200, 100, -1)), "max_tokens": 1}
    *_, usage = (client.runtime.ask(**request).usage or {} for _ in range(2))
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return None if cached is None else cached > 0
