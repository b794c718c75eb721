"""What a chat service relies on in trtllm-serve, through the client that it uses itself."""

from trtllm_gate.testing import on, setup_for

MESSAGES = [
    {"role": "system", "content": "Answer in one line."},
    {"role": "user", "content": "Is the café open?"},
]


@setup_for("server")
def production():
    """What the service's --extra_llm_api_options file holds."""
    return {
        "max_batch_size": 4,
        "max_seq_len": 256,
        "max_num_tokens": 256,
        "kv_cache_config": {"max_tokens": 2048},
    }


@on(production)
def test_the_bill_counts_the_tokens_of_the_chat_template(server, tokenizer):
    answer = server.openai.chat.completions.create(
        model=server.model, messages=MESSAGES, max_tokens=8, temperature=0
    )
    text = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, tokenize=False)
    assert answer.usage.prompt_tokens == len(tokenizer.encode(text, add_special_tokens=False))
    assert answer.usage.completion_tokens == 8


@on(production)
def test_a_stream_says_why_it_ended(server):
    *_, last = server.openai.chat.completions.create(
        model=server.model, messages=MESSAGES, max_tokens=8, temperature=0, stream=True
    )
    assert last.choices[0].finish_reason == "length"
