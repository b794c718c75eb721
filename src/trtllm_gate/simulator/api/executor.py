"""`tensorrt_llm.bindings.executor.Executor`."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import torch

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.api.startup import start
from trtllm_gate.simulator.network.engine import DEVICE, DTYPE, Engine
from trtllm_gate.simulator.runtime.job import Job
from trtllm_gate.simulator.runtime.results import Response
from trtllm_gate.standins.bindings.enums import ModelType
from trtllm_gate.standins.bindings.executor_options import ExecutorConfig
from trtllm_gate.standins.bindings.request_options import Request
from trtllm_gate.standins.bindings.results import IterationStats
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.kv.events import EventQueue, KVCacheEvent
from trtllm_gate.standins.sampler import NUMBERS


class KVCacheEventManager:
    def __init__(self, queue: EventQueue) -> None:
        self._queue = queue

    def _events_by_timedelta(self, timeout: timedelta | None = None) -> list[KVCacheEvent]:
        return self._queue.take(_seconds(timeout))

    def _events_by_ms(self, timeout_ms: float | None = None) -> list[KVCacheEvent]:
        return self._queue.take(None if timeout_ms is None else timeout_ms / 1000)

    get_latest_events = _events_by_ms if DIALECT.events_timeout_in_ms else _events_by_timedelta


class Executor:
    def __init__(
        self,
        *,
        model_type: ModelType,
        executor_config: ExecutorConfig,
        model_path: str | Path | None = None,
        encoder_model_path: str | Path | None = None,
        decoder_model_path: str | Path | None = None,
    ) -> None:
        paths = [model_path, encoder_model_path, decoder_model_path]
        two = model_type is ModelType.ENCODER_DECODER
        if [path is not None for path in paths] != [not two, two, two]:
            raise TypeError("__init__(): incompatible function arguments")
        *encoders, decoder = (Engine.load(Path(path)) for path in paths if path)
        processors = executor_config.logits_post_processor_config
        self._processors = processors.processor_map if processors else {}
        self._server = start(
            executor_config,
            decoder,
            encoders[0] if encoders else None,
            chunked=executor_config.enable_chunked_context,
            normalizes_log_probs=executor_config.normalize_log_probs,
            medusa_choices=getattr(executor_config.decoding_config, "medusa_choices", None),
        )

    def enqueue_request(self, request: Request) -> int:
        return self.enqueue_requests([request])[0]

    def enqueue_requests(self, requests: list[Request]) -> list[int]:
        return self._server.submit([_job(request, self._processors) for request in requests])

    def await_responses(self, *, timeout: timedelta | None = None) -> list[Response]:
        return self._server.responses(_seconds(timeout))

    def cancel_request(self, id: int) -> None:
        self._server.cancel(id)

    def get_latest_iteration_stats(self) -> list[IterationStats]:
        return self._server.stats()

    def get_kv_cache_event_manager(self) -> KVCacheEventManager | None:
        enabled = self._server.batcher.settings.cache.event_buffer > 0
        return KVCacheEventManager(self._server.events) if enabled else None

    def shutdown(self) -> None:
        self._server.stop()


def _seconds(timeout: timedelta | None) -> float | None:
    return None if timeout is None else timeout.total_seconds()


def _job(request: Request, processors: dict[str, Any]) -> Job:
    sampling, output, bias = request.sampling_config, request.output_config, request.embedding_bias
    features = request.encoder_input_features
    check(features is None or features.is_contiguous(), "mTensor.is_contiguous()")
    job = Job(
        prompt=list(request.input_token_ids),
        max_tokens=request.max_tokens,
        end_id=request.end_id,
        stop_words=request.stop_words or [],
        streaming=request.streaming,
        n=sampling.num_return_sequences,
        beam_width=sampling.beam_width,
        bad_words=request.bad_words or [],
        bias=None if bias is None else bias.numpy(),
        **{name: getattr(sampling, name) for name in NUMBERS},
        features=features,
        encoder_length=request.encoder_output_length,
        echoes_prompt=not output.exclude_input_from_output,
        wants_log_probs=bool(output.return_log_probs),
        wants_logits=bool(output.return_generation_logits),
    )
    if name := request.logits_post_processor_name:
        check(name in processors, f"LogitsPostProcessor {name} not found.")
        job.processor = processors[name]
    if tuning := request.prompt_tuning_config:
        table = tuning.embedding_table
        check(table.dtype == torch.float16, "Embedding table data type doesn't match the model's")
        job.table, job.extra_ids = table.to(DEVICE, DTYPE), tuning.input_token_extra_ids
    return job
