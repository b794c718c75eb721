"""With `max_attention_window`, a token attends to only that many of those before it."""

import tensorrt_llm.bindings.executor as trtllm

from fixtures.executor import kv_cache
from fixtures.kv_cache import BLOCK
from fixtures.llama import POOL_TOKENS
from fixtures.llm import EXTENDED, llm_cache, on_pytorch
from fixtures.setups import on, setup_for
from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit import compat
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.tokens import margins
from trtllm_gate.testkit.client import TextRequest
from trtllm_gate.testkit.models.inputs import prompt

WINDOW = 2 * BLOCK


@setup_for("executor", "llama", "attention-window", model="tiny-llama", marks=EXTENDED)
def executor_window():
    cache = kv_cache(POOL_TOKENS, enable_block_reuse=False, max_attention_window=[WINDOW])
    return trtllm.ExecutorConfig(kv_cache_config=cache)


@setup_for("llm", None, "llm-pytorch", "attention-window", model="tiny-llama", marks=EXTENDED)
def pytorch_window():
    """1.0's C++ sampler does not start with a window: it hands the list on as a number."""
    cache = llm_cache(enable_block_reuse=False, max_attention_window=[WINDOW])
    return on_pytorch(kv_cache_config=cache, **compat.pytorch_options(enable_trtllm_sampler=False))


pytestmark = on(executor_window, pytorch_window)


def test_within_the_window(client, oracle):
    request = TextRequest(prompt(oracle.model, 20, seed=0), WINDOW - 22)
    oracle.assert_answers([request], client.generate([request]))


def test_past_the_window(client, oracle):
    """Releases differ in whether the newest token counts as part of the window."""
    tokens = prompt(oracle.model, 20, seed=0)
    (output,) = assert_complete(client.generate([TextRequest(tokens, 2 * WINDOW)])[0], 2 * WINDOW)

    def fits(window):
        logits = oracle.reference.logits(tokens, output.tokens, window=window)
        return margins(output.tokens, logits).max() <= oracle.tolerance

    if fits(None):
        raise CheckFailed("option-ignored", "every token is what full attention would choose")
    if not (fits(WINDOW) or fits(WINDOW + 1)):
        raise CheckFailed("wrong-token", f"the tokens are not those of a window of {WINDOW}")
