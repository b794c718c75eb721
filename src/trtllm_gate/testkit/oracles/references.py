"""Reference implementations, in float32 on the CPU, that score the tokens a runtime returned.

Row i of `logits(...)` is what the model thinks of output token i, given the runtime's own tokens
before it. One near-tie that float16 decides the other way thus doesn't fail the rest.
"""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.nn import functional

from trtllm_gate.testkit.models.images.model import ImageModel
from trtllm_gate.testkit.models.like.sensitivity import losing_each_part
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.tokenizer import SIZE
from trtllm_gate.testkit.models.weights import Array, Weights
from trtllm_gate.testkit.models.whisper import Whisper

_BY_TOKEN = ("attention_mask", "token_type_ids", "mm_token_type_ids")


def _float32(weights: Weights) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value).float() for name, value in weights.items()}


class LlamaReference:
    """transformers' implementation of a text model."""

    def __init__(self, model: TextModel) -> None:
        self._net = model.network()
        self._latest: tuple[object, Array] | None = None  # equal requests often come in a row

    @torch.inference_mode()
    def logits(
        self,
        prompt: Sequence[int],
        output: Sequence[int],
        table: Array | None = None,
        window: int | None = None,
    ) -> Array:
        """With a `window`, a token attends to that many, itself included."""
        key = list(prompt), list(output), window
        if table is None and self._latest and self._latest[0] == key:
            return self._latest[1].copy()
        ids, embed = torch.tensor([*prompt, *output[:-1]]), self._net.get_input_embeddings()
        # A token that is out of range gets some row here, and is refused by the checkers.
        rows = embed(ids.clamp(0, embed.num_embeddings - 1))
        if table is not None:
            virtual = ids >= embed.num_embeddings
            places = (ids[virtual] - embed.num_embeddings).clamp(max=len(table) - 1)
            rows[virtual] = torch.from_numpy(table).float()[places]
        # Given no mask, transformers 4.5x builds one for packed sequences, which is most of a call.
        mask = torch.ones(1, len(ids))
        if window is not None:
            seen = torch.ones(len(ids), len(ids), dtype=torch.bool).tril().triu(1 - window)
            mask = torch.where(seen, 0.0, torch.finfo(torch.float32).min)[None, None]
        inputs = {"inputs_embeds": rows[None], "attention_mask": mask, "use_cache": False}
        scores = self._net(**inputs, **self._only_last(max(1, len(output)))).logits
        logits: Array = scores[0, : len(output)].numpy()
        self._latest = (key, logits.copy()) if table is None else None
        return logits

    def _only_last(self, rows: int) -> dict[str, int]:
        """transformers 4.45, which old releases have, calls this argument by another name."""
        is_new = "logits_to_keep" in inspect.signature(self._net.forward).parameters
        return {"logits_to_keep" if is_new else "num_logits_to_keep": rows}


class ImageReference:
    """transformers' implementation of an image model, with its own processor."""

    def __init__(self, model: ImageModel) -> None:
        from transformers import AutoProcessor

        self._net, self._unused = model.network(), model.family.unused
        with TemporaryDirectory() as folder:
            model.save_processor(Path(folder))
            self._processor = AutoProcessor.from_pretrained(folder, use_fast=True)  # type: ignore[no-untyped-call]

    def inputs(self, prompt: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        """The network's inputs, for a prompt as the `LLM` class takes it."""
        images = prompt.get("multi_modal_data", {}).get("image")
        options = {"images": images, "do_rescale": False} if images else {}
        inputs = self._processor(text=[prompt["prompt"]], return_tensors="pt", **options)
        return {name: inputs[name] for name in inputs if name not in _BY_TOKEN}

    @torch.inference_mode()
    def logits(self, prompt: Mapping[str, Any], output: Sequence[int], table: None = None) -> Array:
        inputs = self.inputs(prompt)
        # A token that is out of range gets some row here, and is refused by the checkers.
        generated = torch.tensor([output[:-1]], dtype=torch.long).clamp(0, SIZE - 1)
        ids = torch.cat([inputs["input_ids"], generated], 1)
        inputs |= {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        scores = self._net(**inputs, use_cache=False).logits[0, -generated.shape[1] - 1 :]
        logits: Array = scores[: len(output)].numpy()
        return logits

    def effects(self, prompt: Mapping[str, Any], output: Sequence[int]) -> dict[str, float]:
        """How far the loss of each part of the encoder or language model moves a logit."""
        right = self.logits(prompt, output)
        return {
            mistake: float(abs(self.logits(prompt, output) - right).max())
            for mistake in losing_each_part(self._net)
            if not any(name in mistake for name in self._unused)
        }


class WhisperReference:
    """openai-whisper's implementation."""

    def __init__(self, model: Whisper) -> None:
        from whisper.model import ModelDimensions
        from whisper.model import Whisper as Network
        from whisper.tokenizer import get_tokenizer

        self._net = Network(ModelDimensions(**model.dims)).eval()
        sinusoids = {"encoder.positional_embedding": self._net.encoder.positional_embedding}
        self._net.load_state_dict(sinusoids | _float32(model.weights))
        self.tokenizer = get_tokenizer(
            model.multilingual, num_languages=model.num_languages, language="en", task="transcribe"
        )
        self.prompt: list[int] = list(self.tokenizer.sot_sequence_including_notimestamps)
        self.end_id: int = self.tokenizer.eot
        self._feels_neighbours = bool(model.weights["encoder.conv1.bias"].any())

    def encodings(self, features: Array) -> list[Array]:
        """The encoder outputs that are right for a clip with silent ends.

        The runtime joins a batch's clips before the convolutions. For a trained model, the first
        position then depends on whether another clip came before, so there are two.
        """
        cases = (False, True) if self._feels_neighbours else (False,)
        return [self._encode(features, after_a_clip) for after_a_clip in cases]

    @torch.inference_mode()
    def _encode(self, features: Array, after_a_clip: bool) -> Array:
        # The encoder's own forward() takes nothing but 3000 frames.
        encoder = self._net.encoder
        x = functional.pad(torch.from_numpy(features).float().T, (2 * after_a_clip, 0))
        x = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(x[None]))))
        x = x.transpose(1, 2)[:, int(after_a_clip) :]
        x = x + encoder.positional_embedding[: x.shape[1]]
        for block in encoder.blocks:
            x = block(x)
        audio: Array = encoder.ln_post(x)[0].numpy()
        return audio

    @torch.inference_mode()
    def logits(self, audio: Array, prompt: Sequence[int], output: Sequence[int]) -> Array:
        """`audio` is one of a clip's `encodings`."""
        ids = torch.tensor([[*prompt, *output[:-1]]]).clamp(0, self._net.dims.n_vocab - 1)
        scores = self._net.decoder(ids, torch.from_numpy(audio)[None])
        logits: Array = scores[0, len(prompt) - 1 :][: len(output)].numpy()
        return logits
