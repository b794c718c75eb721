"""Whisper on the Python runtime: a `Session` encodes, and a `GenerationSession` decodes.

This is how upstream's example runs with --use_py_session.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorrt_llm
import torch
from torch.nn.utils.rnn import pad_sequence

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.data import EngineBytes
from trtllm_gate.testkit.clients.reply import Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.runner import (
    AS_A_DICTIONARY,
    DEVICE,
    int32,
    replies_of,
    runtime,
    synchronize,
)
from trtllm_gate.testkit.engines.engine import Engine
from trtllm_gate.testkit.engines.limits import read_config
from trtllm_gate.testkit.engines.prebuilt import ENGINE_FILE


class Encoder:
    """Whisper's encoder alone."""

    def __init__(self, folder: str) -> None:
        start = "encoder = tensorrt_llm.runtime.Session.from_serialized_engine"
        log.note_call(start, EngineBytes(folder))
        self._session = runtime().Session.from_serialized_engine(_serialized(folder))

    def encode(
        self, features: torch.Tensor, lengths: torch.Tensor, position_ids: torch.Tensor
    ) -> torch.Tensor:
        """Run it on its three inputs. The output stays on the GPU."""
        given = {"input_features": features, "input_lengths": lengths, "position_ids": position_ids}
        inputs = {name: tensor.contiguous().to(DEVICE) for name, tensor in given.items()}
        types = {"input_features": "float16", "input_lengths": "int32", "position_ids": "int32"}
        infos = [
            log.new(runtime().TensorInfo, name, tensorrt_llm.str_dtype_to_trt(types[name]), shape)
            for name, shape in ((name, tuple(each.shape)) for name, each in inputs.items())
        ]
        (info,) = log.call("encoder.infer_shapes", self._session.infer_shapes, infos)
        output = torch.zeros(tuple(info.shape), dtype=torch.float16, device=DEVICE)
        synchronize()
        outputs = {info.name: output}
        if not log.call("encoder.run", self._session.run, inputs=inputs, outputs=outputs, stream=0):
            raise CheckFailed("engine-step", "the encoder's Session.run returned False")
        synchronize()
        return output


class WhisperSessionsClient(Client):
    """Runs one batch at a time. All its requests get the prompt and the settings of the first."""

    can_cancel = False

    def __init__(self, engine: Engine) -> None:
        assert engine.encoder, "Whisper has two engines"
        self._encoder, self.max_batch_size = Encoder(engine.encoder), engine.limits.batch
        config, mapping = _model_config(engine.decoder), log.new(tensorrt_llm.Mapping)
        start = "decoder = tensorrt_llm.runtime.GenerationSession"
        log.note_call(start, config, EngineBytes(engine.decoder), mapping)
        self.runtime = runtime().GenerationSession(config, _serialized(engine.decoder), mapping)
        if read_config(Path(engine.decoder))["build_config"].get("weight_streaming"):
            # Such a session cannot run until it has a budget. Upstream's runners set it like this.
            set_budget = self.runtime.runtime._set_weight_streaming
            log.call("decoder.runtime._set_weight_streaming", set_budget, 0.5)

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        first, batch, decoder = requests[0], len(requests), self.runtime
        clips = [torch.from_numpy(request.features) for request in requests]
        frames = int32([len(clip) for clip in clips])
        longest = int(frames.max()) // 2  # the encoder halves the frames
        if decoder.remove_input_padding:
            features = torch.cat(clips)
            position_ids = int32([position for clip in clips for position in range(len(clip) // 2)])
            input_ids = int32(first.prompt * batch)
        else:
            features = pad_sequence(clips, batch_first=True).transpose(1, 2)
            position_ids = int32([list(range(longest))] * batch)
            input_ids = int32([first.prompt] * batch)
        encoder_output = self._encoder.encode(features, frames, position_ids)

        sizes = batch, len(first.prompt), first.max_tokens
        log.call("decoder.setup", decoder.setup, *sizes, encoder_max_input_length=longest)
        mask = torch.ones(batch, len(first.prompt) + first.max_tokens, longest, dtype=torch.int32)
        outputs = log.call(
            "outputs = decoder.decode",
            decoder.decode,
            input_ids.to(DEVICE),
            int32([len(first.prompt)] * batch).to(DEVICE),
            log.new(runtime().SamplingConfig, end_id=first.end_id, pad_id=first.end_id),
            encoder_output=encoder_output,
            encoder_input_lengths=(frames // 2).to(DEVICE),
            cross_attention_mask=mask.to(DEVICE),
            **AS_A_DICTIONARY,
        )
        return replies_of(outputs, requests)


def _model_config(decoder: str) -> Any:
    """The decoder's `ModelConfig`. As in upstream's example, `tokens_per_block` is the default."""
    config = read_config(Path(decoder))
    model, build = config["pretrained_config"], config["build_config"]
    plugins = build["plugin_config"]
    cache_types = runtime().generation.KVCacheType  # its own module differs between releases
    return log.new(
        runtime().ModelConfig,
        max_batch_size=build["max_batch_size"],
        max_beam_width=build["max_beam_width"],
        vocab_size=model["vocab_size"],
        num_layers=model["num_hidden_layers"],
        num_heads=model["num_attention_heads"],
        num_kv_heads=model["num_attention_heads"],
        hidden_size=model["hidden_size"],
        dtype=model["dtype"],
        cross_attention=True,
        has_position_embedding=model["has_position_embedding"],
        gpt_attention_plugin=plugins["gpt_attention_plugin"],
        remove_input_padding=plugins["remove_input_padding"],
        kv_cache_type=cache_types.PAGED if plugins["paged_kv_cache"] else cache_types.CONTINUOUS,
    )


def _serialized(folder: str) -> bytes:
    return Path(folder, ENGINE_FILE).read_bytes()
