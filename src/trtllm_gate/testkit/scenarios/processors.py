"""Logits processors. The `LLM` class pickles them for its child process, which imports this."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch


class Processor:
    """Takes upstream's call, and runs `change` on the stream that the logits belong to."""

    def __call__(
        self,
        request_id: int,
        logits: torch.Tensor,
        token_ids: list[list[int]],
        stream_pointer: int | None,
        client_id: int | None,
    ) -> None:
        stream: AbstractContextManager[object] = nullcontext()
        if stream_pointer:
            stream = torch.cuda.stream(torch.cuda.ExternalStream(stream_pointer))  # type: ignore[no-untyped-call]
        with stream:
            self.change(logits, token_ids[0])

    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        raise NotImplementedError


class OnlyEvenTokens(Processor):
    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        logits[..., 1::2] = float("-inf")


class CountOn(Processor):
    """Forces the token after the last one that it is shown."""

    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        logits[..., (tokens_so_far[-1] + 1) % logits.shape[-1]] += 1000


class Favour(Processor):
    """Makes one token the best by far."""

    TOKEN = 7

    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        logits[..., self.TOKEN] += 30


class Negate(Processor):
    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        logits *= -1


class WatchForAReplay(Processor):
    """Changes no logit. It creates a file if a CUDA graph is replayed between its first two calls.

    A processor runs in the process that holds the model, so it can see what no client can.
    """

    def __init__(self, flag: Path) -> None:
        self._flag, self._calls = flag, 0

    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        from tensorrt_llm import _utils

        graph_class = _utils.torch.cuda.CUDAGraph  # on a `source:` target, the release has its own
        self._calls += 1
        if self._calls == 1:
            self._replay = graph_class.replay

            def replay(graph: Any) -> Any:
                graph_class.replay = self._replay
                self._flag.touch()
                return self._replay(graph)

            graph_class.replay = replay
        else:
            graph_class.replay = self._replay
