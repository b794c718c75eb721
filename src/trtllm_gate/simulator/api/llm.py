"""The `LLM` classes of both backends. Unlike the real ones, they run in the caller's process."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.api.audio import AudioProcessor
from trtllm_gate.simulator.api.options import LlmKvCacheConfig, Options
from trtllm_gate.simulator.api.outputs import RequestError, RequestOutput
from trtllm_gate.simulator.api.sampling_params import SamplingParams, job_for
from trtllm_gate.simulator.api.startup import start
from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.network.hugging_face import engines_from_hugging_face
from trtllm_gate.simulator.runtime.job import Job
from trtllm_gate.simulator.runtime.server import RequestLoop


class _LlmArgs(Options):
    def _refusal(self, error: TypeError) -> Exception:
        return ValueError(f"LLM got invalid argument: {error}")


class TrtLlmArgs(_LlmArgs): ...


class TorchLlmArgs(_LlmArgs):
    backend = "pytorch"


Prompt = list[int] | dict[str, Any]


class _BaseLLM:
    _server: RequestLoop
    _audio: AudioProcessor | None = None
    _keeps_stats = True

    def generate(
        self,
        inputs: list[Prompt],
        sampling_params: SamplingParams | list[SamplingParams],
        *,
        use_tqdm: bool = True,
    ) -> list[RequestOutput]:
        params = sampling_params
        each = params if isinstance(params, list) else [params] * len(inputs)
        ids = self._server.submit([self._job(*pair) for pair in zip(inputs, each, strict=True)])
        return [RequestOutput(self._server, *pair).result() for pair in zip(ids, each, strict=True)]

    def generate_async(
        self, inputs: Prompt, sampling_params: SamplingParams, *, streaming: bool = False
    ) -> RequestOutput:
        (request_id,) = self._server.submit([self._job(inputs, sampling_params, streaming)])
        return RequestOutput(self._server, request_id, sampling_params)

    if DIALECT.pytorch_backend:

        def get_stats(self, timeout: float | None = 2) -> list[dict[str, Any]]:
            stats = self._server.stats() if self._keeps_stats else []
            return [json.loads(record.to_json_str()) for record in stats]

    def __enter__(self) -> "_BaseLLM":
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def _job(self, prompt: Prompt, params: SamplingParams, streaming: bool = False) -> Job:
        if isinstance(prompt, list):
            return job_for(prompt, params, streaming, end_id=None)
        assert self._audio, "Only Whisper takes a prompt that is not token ids"
        job = job_for(self._audio.prompt, params, streaming, self._audio.end_id)
        self._audio.add_audio(job, prompt)
        return job


class TrtLLM(_BaseLLM):
    __signature__ = TrtLlmArgs.__signature__

    def __init__(self, **keywords: Any) -> None:
        args = self.args = TrtLlmArgs(**keywords)
        folder = Path(args.model)
        built = "build_config" in json.loads((folder / "config.json").read_text())
        engine = Engine.load(folder) if built else engines_from_hugging_face(folder, {})[0]
        self._server = start(args, engine, None)

    def _job(self, prompt: Prompt, params: SamplingParams, streaming: bool = False) -> Job:
        settings = self._server.batcher.settings
        if DIALECT.pytorch_backend and params.best_of > settings.max_batch_size:
            raise ValueError(f"sampling_params.n ({params.n}) cannot exceed max_batch_size")
        limit = self._server.batcher.admission.decoder.limits["max_seq_len"]
        if len(prompt) + params.max_tokens > limit:
            raise ValueError(f"The prompt and max_tokens should not exceed max_seq_len ({limit})")
        if vars(params).get("logprobs") and not settings.gathers_logits:
            raise ValueError("`sampling_params.logprobs` requires `gather_generation_logits=True`")
        return super()._job(prompt, params, streaming)


class TorchLLM(_BaseLLM):
    __signature__ = TorchLlmArgs.__signature__

    def __init__(self, **keywords: Any) -> None:
        for name, harmless in DIALECT.retired.items():
            if (value := keywords.pop(name, harmless[0])) not in harmless:
                raise ValueError(f"{name}={value!r} is no longer supported")
        args = self.args = TorchLlmArgs(**{"kv_cache_config": LlmKvCacheConfig()} | keywords)
        limits = {key: value for key, value in vars(args).items() if key in DIALECT.flags and value}
        decoder, encoder = engines_from_hugging_face(Path(args.model), limits)
        if encoder:
            self._audio = AudioProcessor(Path(args.model), decoder.config["decoder_start_token_id"])
        ngram = args.speculative_config
        self._keeps_stats = args.enable_iter_perf_stats
        self._server = start(
            args,
            decoder,
            encoder,
            pytorch=True,
            chunked=args.enable_chunked_prefill,
            cpp_sampler=vars(args).get("enable_trtllm_sampler", False),
            ngram=ngram and (ngram.max_draft_len, ngram.max_matching_ngram_size),
        )

    def _job(self, prompt: Prompt, params: SamplingParams, streaming: bool = False) -> Job:
        job, settings = super()._job(prompt, params, streaming), self._server.batcher.settings
        is_long = len(job.prompt) > settings.max_num_tokens and not settings.chunked
        if is_long and DIALECT.refuses_long_prompts_at_once:
            message = f"The sum of prompt length ({len(job.prompt)}) should not exceed"
            raise RequestError(f"{message} max_num_tokens ({settings.max_num_tokens})")
        return job

    def get_kv_cache_events(self, timeout: float | None = 2) -> list[dict[str, Any]]:
        """The events are all there when a response is, so the simulator need not wait."""
        events = []
        for event in self._server.events.take(0):
            kind = type(event.data).__name__.removeprefix("KVCache").removesuffix("Data").lower()
            events.append({"event_id": event.event_id, "data": {"type": kind} | asdict(event.data)})
        return events
