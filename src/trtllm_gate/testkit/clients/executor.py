"""A `Client` for the C++ Executor.

It imports tensorrt_llm late, since pytest's controller loads this module and must not.
"""

from collections.abc import Sequence
from typing import Any

from trtllm_gate.testkit.clients import kv_events, log
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.exchange import Exchange
from trtllm_gate.testkit.clients.reply import Reply, reply_for
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.steps import Step

START = "executor = tensorrt_llm.bindings.executor.Executor"


def start_executor(config: Any, decoder: str, encoder: str | None = None) -> Any:
    """Upstream's `Executor`, on a decoder's engine or on Whisper's two."""
    import tensorrt_llm.bindings.executor as trtllm

    return log.call(START, trtllm.Executor, **executor_keywords(config, decoder, encoder))


def executor_keywords(config: Any, decoder: str, encoder: str | None) -> dict[str, Any]:
    from tensorrt_llm.bindings.executor import ModelType

    if encoder:
        paths = {"encoder_model_path": encoder, "decoder_model_path": decoder}
        return {**paths, "model_type": ModelType.ENCODER_DECODER, "executor_config": config}
    return {"model_path": decoder, "model_type": ModelType.DECODER_ONLY, "executor_config": config}


class ExecutorClient(Client):
    has_steps = True

    def __init__(self, executor: Any, max_batch_size: int) -> None:
        self.runtime, self.max_batch_size = executor, max_batch_size
        self._exchange: Exchange | None = None
        self._steps: list[Step] = []
        self._events: list[kv_events.Event] = []

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        exchange = self._exchange = self._exchange or Exchange(self.runtime, self._steps)
        made = [_request_or_refusal(request) for request in requests]
        sent = iter(exchange.send([each for each in made if not isinstance(each, Reply)]))
        replies = [each if isinstance(each, Reply) else next(sent) for each in made]
        for request, reply in zip(requests, replies, strict=True):
            reply.request = request
        return replies

    def receive(self) -> None:
        assert self._exchange, "no request is in flight"
        self._exchange.receive()

    def cancel(self, reply: Reply) -> None:
        assert self._exchange, "no request is in flight"
        self._exchange.cancel(reply)

    def finish(self) -> None:
        if self._exchange:
            self._exchange.finish()
            self._exchange = None

    def steps(self) -> list[Step]:
        steps = list(self._steps)
        self._steps.clear()
        return steps

    def events(self) -> list[kv_events.Event]:
        from trtllm_gate.testkit import compat

        manager = self.runtime.get_kv_cache_event_manager()
        while part := compat.latest_events(manager, seconds=0.3):
            self._events += map(kv_events.from_binding, part)
        return list(self._events)


def executor_request(request: Request) -> Any:
    """Upstream's own `Request` for one of ours."""
    import tensorrt_llm.bindings.executor as trtllm

    sampling = {"beam_width": request.beams}
    if request.n != request.beams:  # which is its default
        sampling["num_return_sequences"] = request.n
    output = {
        "exclude_input_from_output": True,
        "return_log_probs": request.log_probs,
        "return_generation_logits": request.logits,
    }
    return log.new(
        trtllm.Request,
        request.prompt,
        max_tokens=request.max_tokens,
        streaming=request.streaming,
        end_id=request.end_id,
        sampling_config=log.new(trtllm.SamplingConfig, **{**sampling, **request.sampling}),
        output_config=log.new(trtllm.OutputConfig, **output),
        **{**_optional_keywords(request), **request.options},
    )


def _optional_keywords(request: Request) -> dict[str, Any]:
    import tensorrt_llm.bindings.executor as trtllm
    import torch

    keywords: dict[str, Any] = {}
    if request.stop_words:
        keywords["stop_words"] = [list(word) for word in request.stop_words]
    if request.bad_words:
        keywords["bad_words"] = [list(word) for word in request.bad_words]
    if request.bias is not None:
        keywords["embedding_bias"] = request.bias
    if request.table is not None:
        table = torch.from_numpy(request.table)
        keywords["prompt_tuning_config"] = log.new(trtllm.PromptTuningConfig, table)
    if request.features is not None:
        keywords["encoder_input_features"] = torch.from_numpy(request.features)
        keywords["encoder_output_length"] = len(request.features) // 2  # the encoder halves them
        keywords["pad_id"] = request.end_id
    return keywords


def _request_or_refusal(request: Request) -> Any:
    """Upstream's request, or a reply with the error if a constructor refuses one of its values."""
    try:
        return executor_request(request)
    except (RuntimeError, ValueError) as error:
        return reply_for(error, is_refusal=True)
