"""Fitting a team's deployment to a test machine, and saying what that changed."""

import copy
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from trtllm_gate.services.command import Flag
from trtllm_gate.services.service import Deployment, key_of

POOL, FRACTION = "max_tokens", "free_gpu_memory_fraction"  # both are in kv_cache_config

OF_THE_MODEL = ("model", "revision", "hf_revision", "tokenizer_revision", "trust_remote_code")
OF_THE_TOKENIZER = ("tokenizer", "custom_tokenizer", "postprocess_tokenizer_dir", "chat_template")
# With these the server would listen beyond loopback, or talk to another machine.
_OUTSIDE = (
    *("report_addr", "openengine_metrics_host", "openengine_metrics_port"),
    *("otlp_traces_endpoint", "telemetry", "telemetry_config", "kv_events_config"),
)
# These would choose other GPUs or another TensorRT-LLM, or report the run to NVIDIA.
_OUR_VARIABLES = (
    *("CUDA_VISIBLE_DEVICES", "PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"),
    "TRTLLM_NO_USAGE_STATS",
)


@dataclass(frozen=True)
class Limit:
    """What becomes of one of the team's sizes."""

    default: float  # where the team gives none
    most: float = math.inf
    least: float = 0

    def applied_to(self, value: object) -> Any:
        """The release takes a number in quotes too. What is no number stays, for it to refuse."""
        if value is None:
            return self.default
        try:
            return type(self.default)(max(self.least, min(float(str(value)), self.most)))
        except (ValueError, OverflowError):
            return value


def at_most(most: float) -> Limit:
    return Limit(most, most)


def exactly(value: float) -> Limit:
    return Limit(value, value, value)


Sizes = dict[str, Limit]


def fitted(deployment: Deployment, sizes: Sizes, without: Collection[str] = ()) -> Deployment:
    """The deployment with these sizes, `without` these settings, and with no way off the machine.

    Releases differ in whether a flag or the file wins, so a limit is given both ways.
    """
    dropped = {*_OUTSIDE, *without}
    options = {k: copy.deepcopy(v) for k, v in deployment.options.items() if k not in dropped}
    if cache := options.get("kv_cache_config"):
        options["kv_cache_config"] = {k: v for k, v in cache.items() if k not in dropped}
    flags = [it for it in deployment.flags if _key_set_by(it) not in {*dropped, *sizes}]
    for name, limit in sizes.items():
        value = limit.applied_to(size_in(deployment, name))
        if name in (POOL, FRACTION):
            options["kv_cache_config"] = (options.get("kv_cache_config") or {}) | {name: value}
        else:
            options[name] = value
            flags.append(Flag(name, str(value)))
    if "max_batch_size" in sizes:
        _fit_graphs(options.get("cuda_graph_config") or {}, options["max_batch_size"])
    variables = tuple(it for it in deployment.command.variables if it[0] not in _OUR_VARIABLES)
    for name in _OUR_VARIABLES:
        (options.get("env_overrides") or {}).pop(name, None)
    command = replace(deployment.command, flags=tuple(flags), variables=variables, launcher="")
    return replace(deployment, command=command, options=options)


def _key_set_by(flag: Flag) -> str:
    """Late releases take any key as `--set name=value`, or `--set kv_cache_config.name=value`."""
    if flag.name == "set" and flag.value:
        return flag.value.removeprefix("kv_cache_config.").partition("=")[0].partition(".")[0]
    return key_of(flag.name)


def size_in(deployment: Deployment, name: str) -> Any:
    """As the team wrote it, in its file or as a flag. None if it did not."""
    in_the_cache = (deployment.options.get("kv_cache_config") or {}).get(name)
    return deployment.settings.get(name) if in_the_cache is None else in_the_cache


def _fit_graphs(graphs: dict[str, Any], batch_size: object) -> None:
    """No CUDA graph is needed for a batch that is larger than any that can run."""
    if not isinstance(batch_size, int):
        return
    limit = at_most(batch_size)
    if graphs.get("max_batch_size"):
        graphs["max_batch_size"] = limit.applied_to(graphs["max_batch_size"])
    if isinstance(graphs.get("batch_sizes"), list):
        graphs["batch_sizes"] = list(dict.fromkeys(map(limit.applied_to, graphs["batch_sizes"])))


def size_changes(deployment: Deployment, sizes: Sizes) -> Iterator[str]:
    """Such as "max_batch_size 32 (yours: 64)"."""
    for name, limit in sizes.items():
        given = size_in(deployment, name)
        if str(value := limit.applied_to(given)) != str(given):
            label = f"kv_cache_config.{name}" if name == POOL else name
            yield f"{label} {value}" + (f" (yours: {given})" if given is not None else "")


def left_out(deployment: Deployment, fit: Deployment) -> list[str]:
    """The names of the launcher, the settings and the variables that `fit` lacks."""
    given = [*deployment.settings, *(deployment.options.get("kv_cache_config") or {})]
    kept = {*fit.settings, *(fit.options.get("kv_cache_config") or {})}
    names = [name for name in dict.fromkeys(given) if name not in kept]
    names += [name for name, _ in deployment.command.variables if name in _OUR_VARIABLES]
    return [*filter(None, [deployment.command.launcher]), *names]
