"""A runtime's very first traffic is mixed, and runs in slots and blocks that were never used.

Buffers that upstream forgets to initialize show only then. This file sorts first, so these tests
start the runtimes that later tests share, and cost no start of their own.
"""

from fixtures.setups import beams, eagle3, executor, kv_cache, llm, lora, medusa, ngram, text
from trtllm_gate.testkit.checks.options import with_sampling
from trtllm_gate.testkit.models.inputs import prompt
from trtllm_gate.testkit.outcomes import fail
from trtllm_gate.testkit.scenarios.features import features_of
from trtllm_gate.testkit.scenarios.medusa import fill_medusas_slots
from trtllm_gate.testkit.setups import on, setup_of

SETUPS = (
    *(executor.llama, executor.llama_defaults, executor.llama_logits, executor.short_steps),
    *(executor.tight_pool, executor.chunked, executor.whole_blocks, executor.host_cache),
    *(medusa.medusa, medusa.qwen2_medusa, medusa.llama_table),
    *(llm.tensorrt, llm.tensorrt_logits, llm.pytorch, llm.defaults, llm.no_overlap),
    *(llm.overlapped, llm.bfloat16, kv_cache.v2, lora.lora, text.with_text),
    *(ngram.ngram, eagle3.eagle3, eagle3.eagle3_two_models, eagle3.draft_model),
    *(beams.pytorch_beams, beams.python_beams, beams.executor_beams),
)


@on(*SETUPS)
def test_the_first_traffic(fresh_runtime, client, engine, oracle, request):
    """A sampled prompt in chunks, where the setup has them, beside short and greedy requests."""
    has_chunks = features_of(setup_of(request.node), engine, client)["chunks"]
    cases = [(150 if has_chunks else 100, 6, 4), (3, 12, 1), (33, 9, 20)]  # fewer than any batch
    requests = [
        client.plain_request(prompt(oracle.model, length, seed=25), max_tokens)
        for length, max_tokens, _ in cases
    ]
    if client.only_width == 1:
        requests = [with_sampling(r, top_k=k) for r, (*_, k) in zip(requests, cases, strict=True)]
    replies = client.generate(requests)
    fill_medusas_slots(client, engine)
    if any("_M_range_check" in (reply.error or "") for reply in replies):
        fail("unused-slot", "a step read the number of a slot that was never used")
    oracle.assert_answers(requests, replies)
