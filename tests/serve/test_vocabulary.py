"""The tokenizer's `vocab_size` is below the model's, as with Llama 3 and Qwen.

https://github.com/NVIDIA/TensorRT-LLM/pull/13518
"""

from fixtures.setups.server import served_in_bulk
from trtllm_gate.testkit.checks.text import assert_text
from trtllm_gate.testkit.clients.server.answers import assert_choices
from trtllm_gate.testkit.models.tokenizer import PIECES
from trtllm_gate.testkit.scenarios.server import body
from trtllm_gate.testkit.scenarios.text import conversation, sentence
from trtllm_gate.testkit.setups import on


@on(served_in_bulk)
def test_a_bias_when_the_tokenizer_has_added_tokens(server, alone):
    bias = {str(PIECES.index(b"moon")): 100}
    for prompt in (conversation(0), sentence(0)):
        (choice,) = assert_choices(server.ask(**body(prompt, 3, logit_bias=bias)))
        assert_text(choice.text, "moon" * 3)
