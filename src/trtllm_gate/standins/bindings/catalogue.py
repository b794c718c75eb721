"""Which of our classes stands in under which name of `tensorrt_llm.bindings`."""

from types import ModuleType

from trtllm_gate.standins import stubs
from trtllm_gate.standins.bindings import (
    decoder,
    enums,
    executor_options,
    fitting,
    kv_manager,
    lora,
    request,
    request_arguments,
    request_options,
    results,
    runtime_options,
    schedulers,
)
from trtllm_gate.standins.cuda import device, graphs
from trtllm_gate.standins.declarations import BINDINGS as ROOT
from trtllm_gate.standins.declarations import Declarations
from trtllm_gate.standins.release import has_file
from trtllm_gate.standins.stubs import provide

EXECUTOR = f"{ROOT}.executor"
ALGORITHMS = f"{ROOT}.internal.algorithms"
BATCH_MANAGER = f"{ROOT}.internal.batch_manager"
RUNTIME = f"{ROOT}.internal.runtime"


def install() -> None:
    provide(f"{ROOT}.BuildInfo", ENABLE_MULTI_DEVICE=1)
    provide(ROOT, enums.DataType, enums.KVCacheType, enums.LayerType, enums.LlmRequestState)
    provide(ROOT, runtime_options.SamplingConfig, runtime_options.ModelConfig)
    provide(ROOT, runtime_options.WorldConfig, runtime_options.CudaStream)
    provide(ROOT, runtime_options.steady_clock_now, decoder.make_sampling_config)

    provide(EXECUTOR, enums.BatchingType, enums.CapacitySchedulerPolicy, enums.FinishReason)
    provide(EXECUTOR, enums.ContextChunkingPolicy, enums.ModelType)
    provide(EXECUTOR, enums.RequestStage, enums.RequestType)
    provide(EXECUTOR, decoder.DecodingMode, results.deserialize_result)
    for module in (executor_options, request_options, results):
        provide(EXECUTOR, *_classes_of(module))
    if not has_file("runtime/model_runner_cpp.py"):  # it left with the TensorRT backend
        stubs.module(EXECUTOR).leave_out(lambda name: name == "Executor")

    provide(BATCH_MANAGER, enums.CacheType, enums.LlmRequestType)
    provide(BATCH_MANAGER, request.LlmRequest, request.add_new_tokens_to_requests)
    provide(BATCH_MANAGER, kv_manager.KVCacheManager, kv_manager.KVCacheEventManager)
    provide(BATCH_MANAGER, kv_manager.TempAttentionWindowInputs, schedulers.ContextChunkingConfig)
    provide(BATCH_MANAGER, decoder.DecoderInputBuffers, decoder.make_decoding_batch_input)
    provide(BATCH_MANAGER, schedulers.ReqIdsSet)
    provide(ROOT, lora.LoraModule, runtime_options.PeftCacheManagerConfig)
    provide(BATCH_MANAGER, lora.PeftCacheManager)
    provide(RUNTIME, lora.TaskLayerModuleConfig, graphs.launch_hostfunc)
    provide(RUNTIME, free_hostfunc_user_data=device.always(None))
    provide(ALGORITHMS, schedulers.CapacityScheduler, schedulers.MicroBatchScheduler)
    provide(ALGORITHMS, decoder.CreateNewDecoderRequests)
    provide(RUNTIME, decoder.DecoderState, decoder.GptDecoderBatched, runtime_options.BufferManager)


def fit(declarations: Declarations) -> None:
    """Call this last, when everything has been provided."""
    fitting.fit_modules(declarations)
    manager = declarations.get(f"{BATCH_MANAGER}.KVCacheManager")
    fitting.fit_arguments(kv_manager.KVCacheManagerArguments, manager)
    llm_request = declarations.get(f"{BATCH_MANAGER}.LlmRequest")
    fitting.fit_arguments(request_arguments.LlmRequestArguments, llm_request)


def _classes_of(module: ModuleType) -> list[type]:
    classes = [member for member in vars(module).values() if isinstance(member, type)]
    return [each for each in classes if each.__module__ == module.__name__]
