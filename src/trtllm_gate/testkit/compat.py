"""Everything that differs between releases, decided by looking at the installed package."""

import importlib
import inspect
import sys
from datetime import timedelta
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import tensorrt_llm

from trtllm_gate.records.releases import in_range
from trtllm_gate.storage.suite import suite_issues

# Every release has these. They are capabilities because some kinds of target cannot test them.
ALWAYS_PRESENT = (
    *("kv-tree", "native-settings", "cpp-decoder", "attention-window", "beam-cache"),
    *("sampling-options", "tokenizer", "bfloat16", "architectures"),
)


def give_llmapi_its_name() -> None:
    """Before 0.15, the package `llmapi` was called `hlapi`."""
    if not _has("llmapi") and (package := _find("hlapi")):
        sys.modules["tensorrt_llm.llmapi"] = tensorrt_llm.llmapi = package


def capabilities() -> frozenset[str]:
    return frozenset(name for name, present in probe().items() if present)


def probe() -> dict[str, bool]:
    """Whether the release has each capability.

    Names outlive features upstream, so an engine feature counts only beside the Executor.
    """
    engines = _has("bindings.executor:Executor")
    found = {
        "executor": engines,
        "trtllm-build": engines and _has("commands.build"),
        "model-runner": engines and _has("runtime:ModelRunner"),
        "model-runner-cpp": engines and _has("runtime:ModelRunnerCpp"),
        "medusa": engines and takes(_find("bindings.executor:DecodingConfig"), "medusa_choices"),
        "prompt-table": engines and _has("bindings.executor:PromptTuningConfig"),
        "executor-kv-events": _has("bindings.executor:Executor.get_kv_cache_event_manager"),
        "llm-tensorrt": engines and (_has("_tensorrt_engine") or not _llm_is_on_pytorch()),
        "llm-pytorch": _has("_tensorrt_engine") or _llm_is_on_pytorch() or not engines,
    }
    found["llm-kv-events"] = found["llm-pytorch"] and _has(":LLM.get_kv_cache_events")
    found["llm-whisper"] = _has("_torch.models.modeling_whisper")
    found["ngram"] = found["llm-pytorch"] and _has("llmapi:NGramDecodingConfig")
    # 1.3.0rc3 has the option, but its V2 has no events and no block statistics.
    has_v2 = takes(_find("llmapi:KvCacheConfig"), "use_kv_cache_manager_v2")
    found["kv-manager-v2"] = has_v2 and not engines
    found["engine-graph"] = found["model-runner"]
    found["serve"] = found["llm-pytorch"] and _has_module("commands.serve")
    found["eagle3"] = found["llm-pytorch"] and _has_module("_torch.speculative.eagle3")
    two_models = takes(_find("llmapi:EagleDecodingConfig"), "eagle3_one_model")
    drafter = _has_module("_torch.speculative.model_drafter")
    found["eagle3-two-models"] = found["eagle3"] and two_models and drafter
    found["draft-model"] = found["llm-pytorch"] and _has("llmapi:DraftTargetDecodingConfig")
    found["lora"] = takes(_find("llmapi:TorchLlmArgs"), "lora_config")
    found["guided-decoding"] = takes(_find("llmapi:TorchLlmArgs"), "guided_decoding_backend")
    found["graph-padding"] = takes(_find("llmapi:CudaGraphConfig"), "enable_padding")
    found["cache-salt"] = _a_request_takes("cache_salt")
    found["kv-retention"] = _a_request_takes("kv_cache_retention_config")
    found["request-metrics"] = takes(_find(":SamplingParams"), "return_perf_metrics")
    found |= dict.fromkeys(ALWAYS_PRESENT, True)
    return found


def tensorrt_llm_class() -> Any:
    """The `LLM` that runs engines. It left the top level when PyTorch became the default."""
    return _find("_tensorrt_engine:LLM") or tensorrt_llm.LLM


def takes(config_class: Any, keyword: str) -> bool:
    """Whether a binding, a dataclass or a pydantic model has this field."""
    return keyword in getattr(config_class, "model_fields", ()) or hasattr(config_class, keyword)


def known_to(config_class: Any, **keywords: Any) -> dict[str, Any]:
    """Those of `keywords` that this release's `config_class` has."""
    return {name: value for name, value in keywords.items() if takes(config_class, name)}


def pytorch_options(**keywords: Any) -> dict[str, Any]:
    """Those of `keywords` that the PyTorch backend has. It refuses any other."""
    return known_to(_find("llmapi:TorchLlmArgs"), **keywords)


def tensorrt_options(**keywords: Any) -> dict[str, Any]:
    return known_to(_find("llmapi:TrtLlmArgs"), **keywords)


def first_cache_manager() -> dict[str, Any]:
    """The keyword of `KvCacheConfig` that selects KV cache manager V1, where there is a choice."""
    return known_to(_find("llmapi:KvCacheConfig"), use_kv_cache_manager_v2=False)


def engine_details() -> dict[str, str]:
    """What runs an engine, for the record. The C++ runtime has one decoder and one KV manager."""
    return {"backend": "tensorrt", "sampler": "C++ decoder", "kv_manager": "KVCacheManager"}


def llm_details(llm: Any) -> dict[str, str]:
    """What an `LLM`'s arguments select. Its worker process makes the objects, out of our sight."""
    if not is_pytorch(llm):
        return engine_details()
    v2 = getattr(llm.args.kv_cache_config, "use_kv_cache_manager_v2", False)
    manager = {False: "KVCacheManager", True: "KVCacheManagerV2"}.get(v2, str(v2))
    return {"backend": "pytorch", "sampler": _sampler(llm.args), "kv_manager": manager}


def _sampler(args: Any) -> str:
    """The name of the sampler that these arguments select.

    What `auto` stands for has changed between releases, so it is recorded as it is.
    """
    if hasattr(args, "sampler_type"):
        return str(getattr(args.sampler_type, "value", args.sampler_type))
    return "TRTLLMSampler" if getattr(args, "enable_trtllm_sampler", False) else "TorchSampler"


def with_log_probs() -> dict[str, Any]:
    """The `SamplingParams` keyword that returns each token's log probability."""
    return known_to(tensorrt_llm.SamplingParams, return_log_probs=True, logprobs=1)


def latest_events(manager: Any, seconds: float) -> list[Any]:
    """The KV cache events that come within this time.

    Without a timeout this call would block for ever, holding the GIL.
    """
    try:
        return list(manager.get_latest_events(timeout_ms=seconds * 1000))
    except TypeError:
        return list(manager.get_latest_events(timeout=timedelta(seconds=seconds)))


def whisper_pads_every_clip() -> bool:
    """Whether Whisper's encoder takes only clips of 30 seconds. It then has no `position_ids`."""
    forward = _find("models:WhisperEncoder.forward")
    return forward is not None and "position_ids" not in inspect.signature(forward).parameters


def loop_source_has(text: str) -> bool:
    """Whether the source of the PyTorch backend's loop has this text, where no name can tell."""
    return any(text in source for source in _loop_sources())


@cache
def _loop_sources() -> list[str]:
    folders = (Path(root, "_torch", "pyexecutor") for root in tensorrt_llm.__path__)
    return [path.read_text("utf-8") for folder in folders for path in folder.rglob("*.py")]


def has_known_issue(name: str) -> bool:
    """Whether fixtures/known_issues.toml takes this release to have that bug."""
    return in_range(tensorrt_llm.__version__, suite_issues()[name].versions)


def native_code_is(versions: str) -> bool:
    """Whether the version is in this range. It is the last resort, for a fact about C++."""
    return in_range(tensorrt_llm.__version__, versions)


def is_pytorch(runtime: Any) -> bool:
    return getattr(getattr(runtime, "args", None), "backend", None) == "pytorch"


def _llm_is_on_pytorch() -> bool:
    return any(base.__name__ == "_TorchLLM" for base in getattr(_find(":LLM"), "__mro__", ()))


def _a_request_takes(keyword: str) -> bool:
    send = _find(":LLM.generate_async")
    return send is not None and keyword in inspect.signature(send).parameters


def _has(path: str) -> bool:
    return _find(path) is not None


def _has_module(name: str) -> bool:
    """Whether the release has this module. It is not imported, as it may need other packages."""
    *folders, last = name.split(".")
    places = [str(Path(root, *folders)) for root in tensorrt_llm.__path__]
    return PathFinder.find_spec(last, places) is not None


def _find(path: str) -> Any:
    """`module:name.attribute` under tensorrt_llm, or None. A broken import is not hidden."""
    module, _, attributes = path.partition(":")
    name = f"tensorrt_llm.{module}".rstrip(".")
    try:
        found: Any = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not name.startswith(error.name or "?"):
            raise
        return None
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute, None)
    return found
