"""Logits processors. The `LLM` class pickles them for its child process, which imports this."""

from contextlib import AbstractContextManager, nullcontext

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


class Negate(Processor):
    def change(self, logits: torch.Tensor, tokens_so_far: list[int]) -> None:
        logits *= -1
