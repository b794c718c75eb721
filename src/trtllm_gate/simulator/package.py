"""Lays out the `tensorrt_llm` package of the active dialect."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType

from trtllm_gate.simulator import active, faults
from trtllm_gate.simulator.api import (
    bindings,
    executor,
    llm,
    manager,
    options,
    outputs,
    runner,
    sampling_params,
    session,
)
from trtllm_gate.simulator.runtime import results
from trtllm_gate.standins.bindings import enums, executor_options, runtime_options
from trtllm_gate.standins.kv import events

Layout = dict[str, dict[str, object]]


def layout() -> Layout:
    """The public names, by module."""
    modules: Layout = {
        "": {
            "LLM": llm.TrtLLM,
            **_names(sampling_params, "SamplingParams"),
            **_names(session, "str_dtype_to_trt"),
        },
        ".bindings": {},
        ".bindings.executor": {
            **bindings.CLASSES,
            **bindings.REPORTS,
            **_names(executor, "Executor"),
            **_names(results, "Response"),
            **_names(enums, "ModelType FinishReason CapacitySchedulerPolicy"),
        },
        ".bindings.executor.kv_cache": {
            **_names(executor, "KVCacheEventManager"),
            **_names(events, "KVCacheEvent KVCacheCreatedData KVCacheRemovedData"),
            **_names(events, "KVCacheStoredData KVCacheStoredBlockData UniqueToken"),
        },
        ".commands.build": {},
        ".runtime": {
            **_names(runner, "ModelRunner GenerationSession SamplingConfig"),
            **_names(session, "Session TensorInfo"),
        },
        ".llmapi": {
            **_names(executor_options, "KvCacheConfig SchedulerConfig"),
            **_names(enums, "CapacitySchedulerPolicy"),
            **_names(outputs, "RequestOutput RequestError"),
        },
    }
    if active.DIALECT.pytorch_backend:
        modules[""] |= {"LLM": llm.TorchLLM}
        modules[".llmapi"] |= _names(llm, "TorchLlmArgs TrtLlmArgs")
        modules[".llmapi"] |= {"KvCacheConfig": options.LlmKvCacheConfig}
        modules[".llmapi"] |= {"SchedulerConfig": options.LlmSchedulerConfig}
        modules[".llmapi"] |= _names(outputs, "CompletionOutput")
        modules["._tensorrt_engine"] = {"LLM": llm.TrtLLM}
        modules[".llmapi"] |= _names(options, "NGramDecodingConfig")
        modules |= _private_layout()
    return modules if active.DIALECT.engines else _without_engines(modules)


def _without_engines(modules: Layout) -> Layout:
    """The bindings' configuration classes stay, since the PyTorch backend uses them."""
    del modules[".bindings.executor"]["Executor"], modules[".llmapi"]["TrtLlmArgs"]
    gone = {"._tensorrt_engine", ".commands.build", *_private_layout()}
    kept = {path: names for path, names in modules.items() if path not in gone}
    return kept | {".runtime": {}, "._torch.models.modeling_whisper": {}}


def _private_layout() -> Layout:
    return {
        ".mapping": _names(manager, "Mapping"),
        ".bindings": _names(runtime_options, "SamplingConfig"),
        ".bindings.internal.batch_manager": _names(enums, "CacheType"),
        "._torch.pyexecutor.llm_request": _names(manager, "LlmRequest"),
        "._torch.pyexecutor.resource_manager": _names(manager, "KVCacheManager"),
    }


def populate() -> None:
    bindings.fit_to_dialect()
    for path, names in layout().items():
        vars(_module(f"tensorrt_llm{path}")).update(names)
    selection = active.SELECTION
    vars(sys.modules["tensorrt_llm"]).update(
        __version__=active.DIALECT.version,
        __simulator__={
            "target": str(selection),
            "stock": selection.stock,
            "digest": active.digest(),
        },
    )
    faults.inject(active.FAULT_NAMES)


def _names(source: ModuleType, names: str) -> dict[str, object]:
    return {name: getattr(source, name) for name in names.split()}


def _module(name: str) -> ModuleType:
    if name not in sys.modules:
        parent, _, child = name.rpartition(".")
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
        setattr(_module(parent), child, sys.modules[name])
    return sys.modules[name]
