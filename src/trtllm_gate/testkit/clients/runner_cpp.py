"""A `Client` for `ModelRunnerCpp`, the Executor's wrapper that upstream's examples use.

It runs one batch at a time, and returns tensors of [request, sequence, position].
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Output, Reply, reply_for
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.clients.runner import AS_A_DICTIONARY, int32, runtime, table_keywords
from trtllm_gate.testkit.clients.steps import Step
from trtllm_gate.testkit.engines.engine import Engine

START = "runner = tensorrt_llm.runtime.ModelRunnerCpp.from_dir"


@contextmanager
def started_runner_cpp(engine: Engine, **options: Any) -> Iterator[Any]:
    """Upstream's `ModelRunnerCpp`. It wants Whisper's two engines side by side in one folder."""
    with TemporaryDirectory() as folder:
        if engine.encoder:
            Path(folder, "encoder").symlink_to(engine.encoder)
            Path(folder, "decoder").symlink_to(engine.decoder)
            options["is_enc_dec"] = True
        engine_dir = folder if engine.encoder else engine.decoder
        runner = log.call(START, runtime().ModelRunnerCpp.from_dir, engine_dir, **options)
        yield runner
        runner.session.shutdown()


class RunnerCppClient(Client):
    """All requests of a batch get the settings of the first, but their own stop words."""

    can_cancel = False
    has_steps = True

    def __init__(self, runner: Any, end_id: int | None) -> None:
        """`end_id` is for the requests that have none. The runner pads its outputs with it."""
        self.runtime, self.max_batch_size, self._end_id = runner, runner.max_batch_size, end_id

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        try:
            return self._generate(requests)
        except RuntimeError as error:
            # The runner gives up at the first error. Its next call would get what is left.
            while self.runtime.session.await_responses(timeout=timedelta(seconds=1)):
                pass
            return [replace(reply_for(error), request=request) for request in requests]

    def _generate(self, requests: Sequence[Request]) -> list[Reply]:
        prompts = [int32(request.prompt) for request in requests]
        keywords = self._keywords(requests)
        answer = log.call("outputs = runner.generate", self.runtime.generate, prompts, **keywords)
        # Each step of a stream holds all tokens so far.
        *_, tensors = answer if requests[0].streaming else [answer]
        replies = [
            Reply(_outputs_of(tensors, row, request), done=True, request=request)
            for row, request in enumerate(requests)
        ]
        for row, reply in enumerate(replies):
            log.note_reply(f"outputs['output_ids'][{row}]", reply)
        return replies

    def steps(self) -> list[Step]:
        return list(map(Step.from_binding, self.runtime.session.get_latest_iteration_stats()))

    def _keywords(self, requests: Sequence[Request]) -> dict[str, Any]:
        first = requests[0]
        end_id = self._end_id if first.end_id is None else first.end_id
        keywords: dict[str, Any] = {
            "max_new_tokens": first.max_tokens,
            "end_id": end_id,
            "pad_id": end_id,
            "num_beams": first.beams,
            "streaming": first.streaming,
            # The Executor gives a sequence's score only along with its log probabilities.
            "output_log_probs": first.log_probs,
            "output_cum_log_probs": first.log_probs,
        }
        if first.n != first.beams:  # which is its default
            keywords["num_return_sequences"] = first.n
        if first.table is not None:
            keywords |= table_keywords(requests)
        if first.features is not None:
            clips = [request.features for request in requests]
            keywords["encoder_input_features"] = list(map(torch.from_numpy, clips))
            keywords["encoder_output_lengths"] = [len(clip) // 2 for clip in clips]
        if any(request.stop_words for request in requests):
            words = [list(map(list, request.stop_words)) or None for request in requests]
            keywords["stop_words_list"] = words
        return {**keywords, **AS_A_DICTIONARY, **first.sampling, **first.options}


def _outputs_of(tensors: Mapping[str, Any], row: int, request: Request) -> list[Output]:
    """One request's sequences. Each starts with the prompt, and is padded after its length."""
    sequences = tensors["output_ids"][row].tolist()
    lengths = tensors["sequence_lengths"][row].tolist()
    outputs = []
    for index, (sequence, length) in enumerate(zip(sequences, lengths, strict=True)):
        output = Output(index, sequence[len(request.prompt) : length])
        if len(output.tokens) == request.max_tokens:  # the runner itself gives no reason
            output.finish = "length"
        if request.log_probs:
            output.log_probs = tensors["log_probs"][row, index, : len(output.tokens)].tolist()
            output.score = float(tensors["cum_log_probs"][row, index])
        outputs.append(output)
    return outputs
