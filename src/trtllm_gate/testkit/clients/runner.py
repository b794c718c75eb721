"""A `Client` for `ModelRunner`, the Python runtime for engines. It runs one batch at a time."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from trtllm_gate.testkit.clients import log
from trtllm_gate.testkit.clients.base import Client
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.clients.request import Request
from trtllm_gate.testkit.engines.engine import Engine

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
AS_A_DICTIONARY = {"output_sequence_lengths": True, "return_dict": True}


class RunnerClient(Client):
    """All requests of a batch get the settings of the first."""

    can_cancel = False

    def __init__(self, engine: Engine, end_id: int, **options: Any) -> None:
        """`options` are for `from_dir`. `end_id` is for the requests that have none."""
        statement = "runner = tensorrt_llm.runtime.ModelRunner.from_dir"
        self.runtime = log.call(
            statement, runtime().ModelRunner.from_dir, engine.decoder, **options
        )
        self.max_batch_size, self._end_id = engine.limits.batch, end_id
        self._choices = options.get("medusa_choices")  # `from_dir` only checks them

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        first = requests[0]
        end_id = self._end_id if first.end_id is None else first.end_id
        keywords = {"medusa_choices": self._choices, "end_id": end_id, "pad_id": end_id}
        if first.table is not None:
            keywords |= table_keywords(requests)
        outputs = log.call(
            "outputs = runner.generate",
            self.runtime.generate,
            [int32(request.prompt) for request in requests],
            max_new_tokens=first.max_tokens,
            **{**keywords, **AS_A_DICTIONARY, **first.sampling, **first.options},
        )
        return replies_of(outputs, requests)

    def decode_with_tasks(self, requests: Sequence[Request], tasks: list[int]) -> list[Reply]:
        """Run requests with prompt tables on the runner's `GenerationSession`.

        This is how a multimodal model calls it. A task is the number of a request's table.
        """
        session, table = self.runtime.session, _padded_table(requests)
        lengths = [len(request.prompt) for request in requests]
        sizes = len(requests), max(lengths), requests[0].max_tokens
        log.call("runner.session.setup", session.setup, *sizes, medusa_choices=self._choices)
        outputs = log.call(
            "outputs = runner.session.decode",
            session.decode,
            int32([token for request in requests for token in request.prompt]).to(DEVICE),
            int32(lengths).to(DEVICE),
            log.new(runtime().SamplingConfig, end_id=self._end_id, pad_id=self._end_id),
            prompt_embedding_table=table.flatten(0, 1).to(DEVICE),
            tasks=int32(tasks).to(DEVICE),
            prompt_vocab_size=int32([table.shape[1]]).to(DEVICE),
            **AS_A_DICTIONARY,
        )
        return replies_of(outputs, requests)


def replies_of(outputs: Mapping[str, Any], requests: Sequence[Request]) -> list[Reply]:
    """Read the dictionary that `generate` and `decode` return. Its rows start with the prompt."""
    synchronize()
    rows, ends = outputs["output_ids"][:, 0].tolist(), outputs["sequence_lengths"][:, 0].tolist()
    replies = []
    for at, (request, row, end) in enumerate(zip(requests, rows, ends, strict=True)):
        output = Output(0, row[len(request.prompt) : end], steps=outputs.get("steps_to_finish"))
        replies.append(Reply([output], done=True, request=request))
        log.note_reply(f"outputs['output_ids'][{at}]", replies[-1])
    return replies


def runtime() -> Any:
    """The module of the Python runtime. It is imported late, since later releases lack it."""
    return importlib.import_module("tensorrt_llm.runtime")


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def int32(values: Any) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)


def table_keywords(requests: Sequence[Request]) -> dict[str, Any]:
    """The keywords of `generate` that give each request its own prompt table."""
    tasks = ",".join(map(str, range(len(requests))))
    return {"prompt_table": _padded_table(requests), "prompt_tasks": tasks}


def _padded_table(requests: Sequence[Request]) -> torch.Tensor:
    """All prompt tables as one of [requests, most rows, hidden size], padded with zeros."""
    tables = [torch.from_numpy(request.table) for request in requests]
    return pad_sequence(tables, batch_first=True).contiguous()
