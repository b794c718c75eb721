"""The oracle for Whisper."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.checks import tokens as check
from trtllm_gate.testkit.checks.outputs import assert_length, assert_outputs
from trtllm_gate.testkit.clients.reply import Output, Reply
from trtllm_gate.testkit.models.weights import Array
from trtllm_gate.testkit.oracles.base import Oracle


class SpeechOracle(Oracle):
    @property
    def prompt(self) -> list[int]:
        return list(self.reference.prompt)

    @property
    def end_id(self) -> int:
        return int(self.reference.end_id)

    def assert_transcribed(
        self,
        clip: Array,
        reply: Reply,
        max_tokens: int,
        *,
        beams: int = 1,
        prompt: list[int] | None = None,
        name: str | None = None,
    ) -> str | None:
        """The reply has the right tokens for this clip.

        A clip with a `name` has its text stored with the result, and returned.
        """
        outputs = assert_outputs(reply, beams)
        text = self.reference.tokenizer.decode(outputs[0].tokens) if name else None

        def assert_right_for(audio: Array) -> None:
            for output in outputs:
                tokens = self._with_end(output, max_tokens)
                logits = self.reference.logits(audio, prompt or self.prompt, tokens)
                if beams == 1:
                    self._assert_greedy(
                        tokens, logits, key, {"clip": name, "text": text} if name else {}
                    )
                else:
                    self._assert_beam(output, tokens, logits, beams)

        key = self._next_key()
        self._for_some_encoding(clip, assert_right_for)
        return text

    def assert_beam_logits(self, clip: Array, output: Output) -> None:
        """The beam's logits are those that follow the prompt and its own earlier tokens."""

        def assert_right_for(audio: Array) -> None:
            logits = self.reference.logits(audio, self.prompt, output.tokens)
            check.assert_beam_logits(output.logits, logits, self.tolerance)

        self._for_some_encoding(clip, assert_right_for)

    def assert_encoded(self, clip: Array, actual: Array) -> None:
        """`actual` is the encoder's output for this clip."""

        def assert_right_for(audio: Array) -> None:
            # Trained encoders have a few very large activations, so the bound scales with them.
            scale = np.maximum(1, np.abs(audio).max(axis=1, keepdims=True) / 4)
            scaled = actual / scale if actual.shape == audio.shape else actual
            check.assert_close("encoding", scaled, audio / scale, self.tolerance)

        self._for_some_encoding(clip, assert_right_for)

    def _for_some_encoding(self, clip: Array, assert_right_for: Callable[[Array], None]) -> None:
        *others, last = self.reference.encodings(clip)
        for audio in others:
            with suppress(CheckFailed):
                return assert_right_for(audio)
        return assert_right_for(last)

    def _with_end(self, output: Output, max_tokens: int) -> list[int]:
        """The output's tokens, and the end token that a short one implies."""
        if len(output.tokens) < max_tokens:
            ended = output.tokens[-1:] == [self.end_id]
            return output.tokens if ended else [*output.tokens, self.end_id]
        assert_length(output, max_tokens)
        return output.tokens
