"""The servers that the gate starts for one service, and how each differs from the team's own."""

from collections.abc import Iterator
from dataclasses import replace

from trtllm_gate.services.command import Flag
from trtllm_gate.services.fitting import (
    FRACTION,
    OF_THE_MODEL,
    OF_THE_TOKENIZER,
    POOL,
    Limit,
    Sizes,
    at_most,
    exactly,
    fitted,
    left_out,
    size_changes,
)
from trtllm_gate.services.options_file import PARALLEL_SIZES
from trtllm_gate.services.service import Deployment, ServerService

# Workers share a GPU, and by default a runtime takes 90% of its free memory. The smaller of
# `max_tokens` and this fraction wins; the fraction is the backstop.
MEMORY_FRACTION = 0.1
SLOTS = 8
SEQUENCE_LIMIT = 4096  # even a GPU takes seconds to generate that many tokens

SUITE_SIZES: Sizes = {
    "max_batch_size": exactly(SLOTS),
    "max_seq_len": exactly(SEQUENCE_LIMIT),
    "max_num_tokens": exactly(512),
    POOL: exactly((SLOTS + 1) * SEQUENCE_LIMIT),
    FRACTION: exactly(MEMORY_FRACTION),
}
"""The tests under tests/serve are written for these."""

_LLM_OPTIONS_SIZES: Sizes = {
    "max_batch_size": Limit(default=16),
    "max_num_tokens": Limit(default=2048),
    "max_seq_len": at_most(1024),
    POOL: at_most(16384),
    FRACTION: at_most(MEMORY_FRACTION),
}
# Tests that expect one exact text cannot allow for what these do to it.
_CHANGE_THE_TEXT = (
    *("dtype", "kv_cache_dtype", "quant_config", "load_format"),
    *("sparse_attention_config", "max_attention_window"),
)
_FIT_ONLY_REAL_WEIGHTS = (
    *("speculative_config", "lora_config"),
    *(*PARALLEL_SIZES, "moe_expert_parallel_size", "moe_tensor_parallel_size"),
)


def for_requests(service: ServerService, deployment: Deployment) -> Deployment:
    """For the team's own requests: its tokenizer and all of its settings, with lower sizes."""
    return fitted(deployment, _replay_sizes(service), () if service.real_weights else OF_THE_MODEL)


def for_the_parsers(service: ServerService, deployment: Deployment) -> Deployment:
    """For the tests of tool calls and reasoning, whose tiny model recites scripts."""
    return fitted(deployment, SUITE_SIZES, _not_for_the_suite(service))


def for_the_suite(service: ServerService, deployment: Deployment) -> Deployment:
    """For the other tests under tests/serve, which expect the model's text as it is."""
    return fitted(deployment, SUITE_SIZES, (*_not_for_the_suite(service), "reasoning_parser"))


def _not_for_the_suite(service: ServerService) -> tuple[str, ...]:
    """Its tests have a tiny model with the suite's tokenizer, even if the service's has not."""
    of_real_weights = _FIT_ONLY_REAL_WEIGHTS if service.real_weights else ()
    return (*OF_THE_MODEL, *OF_THE_TOKENIZER, *_CHANGE_THE_TEXT, *of_real_weights)


def for_its_capacity(service: ServerService, deployment: Deployment) -> Deployment:
    """With every size as the team has it, and with the statistics and the log that show them."""
    without = ("log_level", *(() if service.real_weights else OF_THE_MODEL + OF_THE_TOKENIZER))
    fit = fitted(deployment, {}, without)
    command = replace(fit.command, flags=(*fit.command.flags, Flag("log_level", "info")))
    # Tuning kernels has no say in the sizes, and is most of a start.
    options = fit.options | {"enable_iter_perf_stats": True, "enable_autotuner": False}
    return replace(fit, command=command, options=options)


def for_llm_options(deployment: Deployment) -> Deployment:
    """For `--llm-options`, where the suite brings the model and its tokenizer."""
    return fitted(deployment, _LLM_OPTIONS_SIZES, OF_THE_MODEL + OF_THE_TOKENIZER)


def _replay_sizes(service: ServerService) -> Sizes:
    """A start takes longer with more tokens in a step, but a request's tools can need thousands."""
    sample = service.traffic.sample if service.traffic else []
    step = 2048 if all(request.size < 1000 for request in sample) else 8192
    sizes = {
        "max_batch_size": at_most(32),
        "max_seq_len": at_most(2 * step),
        "max_num_tokens": at_most(step),
        POOL: at_most(32768),
    }
    # A tenth of what a real model leaves free may not hold one sequence.
    return sizes if service.real_weights else sizes | {FRACTION: at_most(MEMORY_FRACTION)}


def changes(service: ServerService, deployment: Deployment) -> Iterator[str]:
    """What the gate changed, in sentences for the team."""
    replay, suite = for_requests(service, deployment), for_the_suite(service, deployment)
    weights = "your weights" if service.real_weights else "a tiny random model like yours"
    yield f"The server listens on loopback, and has {weights}."
    if sizes := ", ".join(size_changes(deployment, _replay_sizes(service))):
        yield f"Its sizes are {sizes}."
    if missing := left_out(deployment, replay):
        yield f"It runs without {', '.join(missing)}."
    more = [name for name in left_out(deployment, suite) if name not in missing]
    yield (
        f"The suite's tests of text have the suite's tokenizer, a tiny model and {SLOTS} slots"
        + (f", and run without {', '.join(more)}." if more else ".")
    )
    if traffic := service.traffic:
        groups = len({request.features for request in traffic.sample})
        yield (
            f"{len(traffic.sample)} of your {traffic.count} requests are replayed, from {groups} of"
            f" their {len(traffic.groups)} kinds, with short answers and long texts cut."
        )
