"""The fields of OpenAI's requests and of upstream's, with values that change no greedy answer.

Some of OpenAI's fields are in no release yet. They are sent, so that it shows once a release that
took one has lost it.
"""

from typing import Any

from trtllm_gate.testkit.models.scripts import tools

Fields = dict[str, dict[str, Any]]
"""What to add to a request, by the name of the field that it tries."""


def _each(**values: Any) -> Fields:
    return {name: {name: value} for name, value in values.items()}


def _in_a_stream(**options: bool) -> Fields:
    return {
        f"stream_options.{name}": {"stream_options": {name: value}, "stream": True}
        for name, value in options.items()
    }


_OF_BOTH = {
    **_each(user="someone", seed=7, n=1, best_of=1, stop=["never said"], echo=False, stream=False),
    **_each(temperature=0.0, top_p=0.9, top_k=1, min_p=0.0, top_p_min=0.0, logit_bias={}),
    **_each(frequency_penalty=0.0, presence_penalty=0.0, repetition_penalty=1.0, min_tokens=0),
    **_each(use_beam_search=False, length_penalty=1.0, early_stopping=False, ignore_eos=True),
    **_each(stop_token_ids=[], include_stop_str_in_output=True, prompt_ignore_length=1),
    **_each(skip_special_tokens=True, spaces_between_special_tokens=False, cache_salt="a tenant"),
    **_each(truncate_prompt_tokens=400, response_format={"type": "text"}),
    **_each(lora_request=None, disaggregated_params=None),
    **_in_a_stream(include_usage=True, continuous_usage_stats=True, include_obfuscation=False),
}

TEXT_FIELDS = _OF_BOTH | _each(
    max_tokens=4,
    logprobs=None,
    suffix=None,
    add_special_tokens=True,
    detokenize=True,
    return_context_logits=False,
)

CHAT_FIELDS = {
    **_OF_BOTH,
    **_each(max_tokens=4, logprobs=False, top_logprobs=None, reasoning_effort="low"),
    **_each(add_special_tokens=False, add_generation_prompt=True, prompt_token_ids=None),
    **_each(chat_template=None, chat_template_kwargs={"enable_thinking": False}),
    **_each(documents=[{"title": "a", "text": "b"}], tools=tools(), parallel_tool_calls=True),
    **_each(metadata={"a": "b"}, store=False, service_tier="auto", modalities=["text"]),
    **_each(prompt_cache_key="a", safety_identifier="a"),
    "tool_choice": {"tool_choice": "none", "tools": tools()},
    "tool_choice.auto": {"tool_choice": "auto", "tools": tools()},
}
