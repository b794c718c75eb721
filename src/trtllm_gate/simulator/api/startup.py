"""From a caller's configuration to a running server."""

from typing import Any

from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.runtime.batcher import Batcher
from trtllm_gate.simulator.runtime.server import RequestLoop
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins.bindings.enums import CapacitySchedulerPolicy
from trtllm_gate.standins.bindings.executor_options import KvCacheConfig
from trtllm_gate.standins.errors import check, log
from trtllm_gate.standins.kv.cache import CacheSettings

UNCAPPED_TOKENS = 1 << 16
# Manager V2 is V1 here, but for what a test can see: a larger pool, and a host tier unasked.
V2_PAGE_TOKENS = 2048
V2_HOST_BYTES = 4 << 20


def start(config: Any, decoder: Engine, encoder: Engine | None, **more: Any) -> RequestLoop:
    """`config` is an ExecutorConfig or an LLM's arguments; `more` is what their names differ in."""
    limits, given = decoder.limits, vars(config)
    sizes = {name: given.get(name) or limits[name] for name in ("max_batch_size", "max_beam_width")}
    for name, size in sizes.items():
        words = name.replace("_", " ")
        message = f"Runtime configured {words} ({size}) must not exceed engine {words}"
        check(size <= limits[name], f"{message} ({limits[name]})")
    policy = getattr(given.get("scheduler_config"), "capacity_scheduler_policy", None)
    gathers = limits["gather_generation_logits"] or given.get("gather_generation_logits", False)
    settings = Settings(
        cache=_cache(config.kv_cache_config or KvCacheConfig(), decoder, encoder),
        max_num_tokens=min(given.get("max_num_tokens") or 1 << 30, limits["max_num_tokens"]),
        may_pause=policy is CapacitySchedulerPolicy.MAX_UTILIZATION,
        gathers_logits=gathers or more.get("pytorch", False),
        **sizes,
        **more,
    )
    return RequestLoop(Batcher(settings, decoder, encoder))


def _cache(config: Any, decoder: Engine, encoder: Engine | None) -> CacheSettings:
    if encoder:
        check(config.cross_kv_cache_fraction, "Must set crossKvCacheFraction")
    else:
        check(config.cross_kv_cache_fraction is None, "Do not set crossKvCacheFraction")
    paged = decoder.limits["use_paged_context_fmha"] == "enable"
    if config.enable_block_reuse and not paged:
        log("WARNING", "KV cache reuse disabled: the engine has no paged context FMHA")
    tokens, host_bytes = config.max_tokens or UNCAPPED_TOKENS, config.host_cache_size
    if v2 := vars(config).get("use_kv_cache_manager_v2", False):
        tokens = (tokens // V2_PAGE_TOKENS + 1) * V2_PAGE_TOKENS
        host_bytes = V2_HOST_BYTES if host_bytes is None else host_bytes
    return CacheSettings(
        max_tokens=tokens,
        v2=v2,
        reuse=config.enable_block_reuse and paged,
        partial_reuse=reuses_parts(config),
        copy_on_partial_reuse=vars(config).get("copy_on_partial_reuse", True),
        host_bytes=host_bytes or 0,
        event_buffer=config.event_buffer_max_size,
    )


def reuses_parts(config: Any) -> bool:
    return bool(vars(config).get("enable_partial_reuse"))
