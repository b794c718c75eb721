"""`tensorrt_llm.bindings`: the compiled classes that the release's Python touches."""

from types import ModuleType

from trtllm_gate.standins.bindings import enums, executor_options, request_options
from trtllm_gate.standins.release import has_file
from trtllm_gate.standins.stubs import ABSENT, provide

ROOT = "tensorrt_llm.bindings"
EXECUTOR = f"{ROOT}.executor"
BATCH_MANAGER = f"{ROOT}.internal.batch_manager"


def install() -> None:
    provide(f"{ROOT}.BuildInfo", ENABLE_MULTI_DEVICE=1)
    provide(ROOT, enums.DataType, enums.KVCacheType, enums.LayerType, enums.LlmRequestState)
    provide(BATCH_MANAGER, enums.CacheType, enums.LlmRequestType)
    provide(EXECUTOR, enums.BatchingType, enums.CapacitySchedulerPolicy, enums.FinishReason)
    provide(EXECUTOR, enums.ContextChunkingPolicy, enums.ModelType)
    provide(EXECUTOR, enums.RequestStage, enums.RequestType)
    for module in (executor_options, request_options):
        provide(EXECUTOR, *_classes_of(module))
    if not has_file("runtime/model_runner_cpp.py"):
        provide(EXECUTOR, Executor=ABSENT)  # it left with the TensorRT backend


def _classes_of(module: ModuleType) -> list[type]:
    classes = [member for member in vars(module).values() if isinstance(member, type)]
    return [each for each in classes if each.__module__ == module.__name__]
