"""With speculation and no seed, the same prompt gets another sample each time.

https://github.com/NVIDIA/TensorRT-LLM/issues/19487
The Executor is left out: there a request with no seed has the seed 0, and so repeats itself.
"""

from fixtures.setups.eagle3_sampling import eagle3_sampling
from fixtures.setups.ngram import ngram
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.setups import on

TOP_K = 6


@on(ngram, eagle3_sampling)
def test_the_same_prompt_in_turn(client, oracle):
    """One at a time, so that each request has the same row of the batch, and another slot.

    The first token may come from other random numbers than the rest. So there are more requests
    than first tokens to choose from.
    """
    sampling = {"top_k": TOP_K, "temperature": 4.0}
    request = Request(prompt(oracle.model, 9, seed=0), 24, sampling=sampling)
    replies = [client.ask(request) for _ in range(TOP_K + 1)]
    oracle.assert_answers([request] * len(replies), replies)
    oracle.assert_hot_samples(request.prompt, [reply.outputs[0] for reply in replies])
