"""In place of an oracle, for an engine whose weights we don't have.

It checks what needs no reference, and records greedy tokens, so that drift is reported.
"""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import Any

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks.outputs import assert_length, assert_outputs
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.engines.limits import Limits
from trtllm_gate.testkit.models.weights import Array
from trtllm_gate.testkit.models.whisper import Whisper


class NoReferenceOracle:
    def __init__(self, limits: Limits, record_output: Callable[[str, object], None]) -> None:
        self.model = limits  # inputs need only its `vocab_size` and `n_mels`
        self._record, self._numbers = record_output, itertools.count()

    def assert_sampled(self, prompt: list[int], output: Output, **sampling: Any) -> None:
        if outside := [token for token in output.tokens if not 0 <= token < self.model.vocab_size]:
            raise CheckFailed("wrong-token", f"token {outside[0]} is not in the vocabulary")

    def assert_beam(self, prompt: list[int], beam: Output, width: int) -> None:
        self.assert_sampled(prompt, beam)

    def assert_greedy(self, prompt: list[int], output: Output, **details: Any) -> None:
        self.assert_sampled(prompt, output)
        self._record(f"greedy-{next(self._numbers)}", {"tokens": output.tokens, **details})

    def assert_transcribed(
        self, clip: Array, reply: Reply, max_tokens: int, *, beams: int = 1, name: str | None = None
    ) -> None:
        outputs = assert_outputs(reply, beams)
        for output in outputs:
            self.assert_sampled(self.prompt, output)
            assert_length(output, min(len(output.tokens), max_tokens))
        details = {"clip": name, "text": self._tokenizer.decode(outputs[0].tokens)} if name else {}
        self.assert_greedy(self.prompt, outputs[0], **details)

    @property
    def prompt(self) -> list[int]:
        return list(self._tokenizer.sot_sequence_including_notimestamps)

    @property
    def end_id(self) -> int:
        return int(self._tokenizer.eot)

    @cached_property
    def _tokenizer(self) -> Any:
        from whisper.tokenizer import get_tokenizer

        like = Whisper("", {"n_vocab": self.model.vocab_size}, weights={})
        options = {"num_languages": like.num_languages, "language": "en", "task": "transcribe"}
        return get_tokenizer(like.multilingual, **options)
