"""With `max_attention_window`, a token attends to only that many of those before it."""

from fixtures.setups.kv_cache import WINDOW, executor_window, pytorch_window
from trtllm_gate.testkit.checks.outputs import assert_complete
from trtllm_gate.testkit.checks.tokens import margins
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.setups import on

pytestmark = on(executor_window, pytorch_window)


def test_within_the_window(client, oracle):
    request = Request(prompt(oracle.model, 20, seed=0), WINDOW - 22)
    oracle.assert_answers([request], client.generate([request]))


def test_past_the_window(client, oracle):
    """Releases differ in whether the newest token counts as part of the window."""
    tokens = prompt(oracle.model, 20, seed=0)
    (output,) = assert_complete(client.generate([Request(tokens, 2 * WINDOW)])[0], 2 * WINDOW)

    def fits(window):
        logits = oracle.reference.logits(tokens, output.tokens, window=window)
        return margins(output.tokens, logits).max() <= oracle.tolerance

    if fits(None):
        fail("option-ignored", "every token is what full attention would choose")
    if not (fits(WINDOW) or fits(WINDOW + 1)):
        fail("wrong-token", f"the tokens are not those of a window of {WINDOW}")
