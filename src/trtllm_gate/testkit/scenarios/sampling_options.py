"""The table of sampling options. Each row makes a request with its option, and the same without.

A row takes the oracle and a `variant`, 0 or 1. Variants have other prompts and other values, so
that they can be each other's neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.oracles.text import TextOracle
from trtllm_gate.testkit.scenarios.option_cases import (
    LENGTH,
    Case,
    adding,
    bias_for,
    changing,
    clear,
    confined,
    repetitive,
    sampled,
)


@dataclass(frozen=True)
class Option:
    case: Callable[..., Case]
    fields: tuple[str, ...]  # of SamplingParams and SamplingConfig
    on_another: bool  # whether it takes another option to show its effect


OPTIONS: dict[str, Option] = {}
Row = Callable[[TextOracle, int], Case]


def option(*fields: str, on_another: bool = False) -> Callable[[Row], Row]:
    """Add a function to the table, as the row for these fields of `SamplingParams`."""

    def add(case: Row) -> Row:
        OPTIONS[case.__name__] = Option(case, fields, on_another)
        return case

    return add


# Which tokens may be drawn


@option("top_k")
def top_k(oracle: TextOracle, variant: int) -> Case:
    return adding(sampled(oracle, variant, top_p=1.0, temperature=5.0), top_k=(2, 20)[variant])


@option("top_k")
def top_k_1(oracle: TextOracle, variant: int) -> Case:
    return adding(sampled(oracle, variant, top_p=0.9, temperature=5.0), top_k=1)


@option("top_p")
def top_p(oracle: TextOracle, variant: int) -> Case:
    return adding(sampled(oracle, variant, top_p=1.0, temperature=1.5), top_p=(0.15, 0.4)[variant])


@option("top_k", "top_p")
def top_p_within_top_k(oracle: TextOracle, variant: int) -> Case:
    return adding(sampled(oracle, variant, top_k=40, temperature=5.0), top_p=(0.1, 0.3)[variant])


@option("temperature")
def temperature_0(oracle: TextOracle, variant: int) -> Case:
    return adding(sampled(oracle, variant, top_k=20, temperature=5.0), temperature=0.0)


@option("min_p")
def min_p(oracle: TextOracle, variant: int) -> Case:
    without = replace(sampled(oracle, variant, top_k=200), max_tokens=2 * LENGTH)
    return adding(without, min_p=(0.6, 0.2)[variant])


# Penalties


@option("repetition_penalty")
def repetition_penalty(oracle: TextOracle, variant: int) -> Case:
    return repetitive(oracle, variant, repetition_penalty=(1.4, 0.7)[variant])


@option("presence_penalty")
def presence_penalty(oracle: TextOracle, variant: int) -> Case:
    return repetitive(oracle, variant, presence_penalty=(1.5, -1.5)[variant])


@option("frequency_penalty")
def frequency_penalty(oracle: TextOracle, variant: int) -> Case:
    return repetitive(oracle, variant, frequency_penalty=(0.8, -0.8)[variant])


@option("presence_penalty", on_another=True)
def presence_penalty_of_new_tokens(oracle: TextOracle, variant: int) -> Case:
    return adding(confined(oracle, variant, count=8), presence_penalty=15.0)


@option("frequency_penalty", on_another=True)
def frequency_penalty_of_new_tokens(oracle: TextOracle, variant: int) -> Case:
    return adding(confined(oracle, variant, count=4), frequency_penalty=2.0)


@option("prompt_ignore_length", on_another=True)
def prompt_ignore_length(oracle: TextOracle, variant: int) -> Case:
    """A length that hides all or most of the prompt from a penalty."""
    penalized = repetitive(oracle, variant, presence_penalty=-3.0).request
    return adding(penalized, prompt_ignore_length=(50, 80)[variant])


# Bans and biases


@option("no_repeat_ngram_size")
def no_repeat_ngram_size_1(oracle: TextOracle, variant: int) -> Case:
    return repetitive(oracle, variant, no_repeat_ngram_size=1)


@option("no_repeat_ngram_size", on_another=True)
def no_repeat_ngram_size_3(oracle: TextOracle, variant: int) -> Case:
    return adding(confined(oracle, variant, count=2), no_repeat_ngram_size=3)


@option("bad_token_ids")
def bad_tokens(oracle: TextOracle, variant: int) -> Case:
    without, expected = clear(oracle, variant)
    return changing(without, bad_words=[[5], [expected[2]], [7]])


@option("bad")
def bad_phrases(oracle: TextOracle, variant: int) -> Case:
    """Two bad phrases. The first never begins, so it must not ban its last token."""
    without, expected = clear(oracle, variant)
    return changing(without, bad_words=[[expected[5], expected[1]], expected[2:5]])


@option("embedding_bias")
def embedding_bias(oracle: TextOracle, variant: int) -> Case:
    without, expected = clear(oracle, variant)
    values = dict.fromkeys(range(50 + variant, 150, 2), 1.5) | {expected[0]: -20}
    return changing(without, bias=bias_for(oracle.model, values))


# Where an output ends


@option("max_tokens")
def max_tokens(oracle: TextOracle, variant: int) -> Case:
    return changing(clear(oracle, variant)[0], max_tokens=1 + variant)


@option("end_id")
def end_id(oracle: TextOracle, variant: int) -> Case:
    without, expected = clear(oracle, variant)
    return changing(without, end_id=expected[3 + variant])


@option("end_id")
def end_id_at_once(oracle: TextOracle, variant: int) -> Case:
    without, expected = clear(oracle, variant)
    return changing(without, end_id=expected[variant])


@option("stop_token_ids")
def stop_tokens(oracle: TextOracle, variant: int) -> Case:
    """Three stop tokens. The prompt ends with one of them, which must not count."""
    without, expected = clear(oracle, variant)
    return changing(without, stop_words=[[expected[6]], [expected[3]], without.prompt[-1:]])


@option("stop_token_ids")
def stop_token_at_once(oracle: TextOracle, variant: int) -> Case:
    without, expected = clear(oracle, variant)
    return changing(without, stop_words=[[expected[variant]]])


@option("stop")
def stop_phrases(oracle: TextOracle, variant: int) -> Case:
    """Stop phrases of several lengths. Of the first two, only the start or the end comes."""
    without, expected = clear(oracle, variant)
    halves = [[*expected[:2], expected[0]], [expected[7], expected[2]]]
    return changing(without, stop_words=[*halves, [expected[7]], expected[2 + variant : 6]])


@option("min_tokens")
def min_tokens(oracle: TextOracle, variant: int) -> Case:
    """A least length that the end token would miss by one."""
    without, expected = clear(oracle, variant)
    return adding(replace(without, end_id=expected[2 + variant]), min_tokens=3 + variant)


@option("min_tokens")
def min_tokens_above_the_prompt(oracle: TextOracle, variant: int) -> Case:
    """A least length that also has an effect in a release that counts the prompt's tokens."""
    tokens, expected = oracle.clear_case(3, length=8)
    return adding(Request(tokens, LENGTH, end_id=expected[variant]), min_tokens=8)


# Fields that other tests have, or that only a test of several requests can show.
TESTED_ELSEWHERE = {
    "tests/sampling": """
        n best_of num_return_sequences use_beam_search beam_width length_penalty seed ignore_eos
        logits_processor include_stop_str_in_output exclude_input_from_output return_log_probs
        logprobs logprobs_mode prompt_logprobs return_context_logits return_generation_logits
        top_p_decay top_p_min top_p_reset_ids beam_search_diversity_rate early_stopping
    """,
    "tests/executor": "return_perf_metrics",
    "tests/text": """
        detokenize skip_special_tokens add_special_tokens truncate_prompt_tokens guided_decoding
    """,
}


def covered_fields() -> set[str]:
    in_the_table = {field for each in OPTIONS.values() for field in each.fields}
    return in_the_table.union(*(names.split() for names in TESTED_ELSEWHERE.values()))
