"""The settings of a deployment that the gate cannot test."""

from collections.abc import Mapping
from typing import Any

from trtllm_gate.services.service import Deployment

_OTHER_MACHINES = (
    *("metadata_server_config_file", "server_role", "disagg_cluster", "disagg_cluster_uri"),
    *("cache_transceiver_config", "kv_connector_config"),
)
_DRAFTS_WITHOUT_WEIGHTS = ("NGram", "AUTO")


def why_not_testable(
    deployment: Deployment, config: Mapping[str, Any], own_weights: bool, remedy: str
) -> str | None:
    """`config` is the model's config.json. `remedy` says how a user asks for their own weights."""
    settings = deployment.settings
    if settings.get("backend", "pytorch") != "pytorch":
        return "only the server's PyTorch backend can be gated; give a recipe for engines"
    if settings.get("grpc"):
        return "the gate sends HTTP requests, and --grpc serves none"
    if name := next((name for name in _OTHER_MACHINES if settings.get(name)), None):
        return f"{name} needs other servers, and the gate starts only this one"
    if str(settings.get("max_beam_width") or 1) != "1":
        return "with max_beam_width, every request must be a beam search"
    if own_weights:
        return None
    speculation, lora = (settings.get(name) or {} for name in ("speculative_config", "lora_config"))
    drafts = speculation.get("decoding_type", "NGram")
    if drafts not in _DRAFTS_WITHOUT_WEIGHTS or lora.get("lora_dir"):
        return f"these options need weights that belong to your model: {remedy}"
    splits = {
        "tensor_parallel_size": "num_attention_heads",
        "pipeline_parallel_size": "num_hidden_layers",
    }
    if any(int(settings.get(size, 1)) > config.get(parts, 1) for size, parts in splits.items()):
        return f"the tiny model cannot be split over that many GPUs: {remedy}"
    return None
