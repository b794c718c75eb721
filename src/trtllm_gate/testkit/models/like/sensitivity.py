"""Shows that a tiny model would notice a runtime's mistakes, by making them in the oracle.

A random model can be blind: a tiny Gemma with tied weights repeats one token, whatever is broken.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from trtllm_gate.testkit.checks.tokens import TOLERANCES
from trtllm_gate.testkit.models.like.shrinking import WINDOW, WINDOWS
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.weights import Draw

LENGTH, JUDGED = 2 * WINDOW, WINDOW // 2  # the last positions are judged, beyond any window
_PART_OF_A_LAYER = re.compile(
    r".*\.(layers|blocks)\.\d+\.(\w*attn|attention|mlp|block_sparse_moe|feed_forward)"
)


def blind_spots(model: TextModel) -> list[str]:
    """The mistakes that would not move any logit by twice the model's tolerance."""
    needed = 2 * TOLERANCES[model.rounding]
    return [mistake for mistake, effect in effects(model).items() if not effect > needed]


@torch.inference_mode()
def effects(model: TextModel) -> dict[str, float]:
    """For each mistake, the most by which it moves a logit."""
    network = model.network()
    tokens = torch.from_numpy(Draw(8).state.randint(3, model.vocab_size, (1, LENGTH)))
    right = _logits(network, tokens)
    found = {
        mistake: float((wrong - right).abs().max())
        for mistake, wrong in _mistakes(model, network, tokens)
    }
    repeats = right.argmax(-1) == tokens[0, -JUDGED:]
    return found | (
        {"anything, as it repeats its input": 0.0} if repeats.sum() > JUDGED / 2 else {}
    )


def _mistakes(model: TextModel, network: Any, tokens: Tensor) -> Iterator[tuple[str, Tensor]]:
    other_start = torch.cat([tokens[:, :-JUDGED].flip(1), tokens[:, -JUDGED:]], 1)
    yield "another context", _logits(network, other_start)
    skipping = torch.arange(LENGTH) + (torch.arange(LENGTH) >= LENGTH - JUDGED)
    yield "a position that is off by one", _logits(network, tokens, position_ids=skipping[None])
    if wider := {key: 2 * WINDOW for key in WINDOWS if model.config.get(key) == WINDOW}:
        yield (
            "a wider window",
            _logits(replace(model, config=model.config | wider).network(), tokens),
        )
    for mistake in losing_each_part(network):
        yield mistake, _logits(network, tokens)


def losing_each_part(network: Any) -> Iterator[str]:
    """In each round of a loop over this, one layer's attention or MLP gives only zeros."""
    for name, part in network.named_modules():
        if _PART_OF_A_LAYER.fullmatch(name):
            with part.register_forward_hook(_silenced):
                yield f"the loss of {name}"


def _logits(network: Any, tokens: Tensor, **inputs: Tensor) -> Tensor:
    # Without a mask, transformers takes a jump in the positions for the start of another sequence.
    mask = torch.ones_like(tokens)
    output = network(tokens, attention_mask=mask, use_cache=False, logits_to_keep=JUDGED, **inputs)
    logits: Tensor = output.logits[0, -JUDGED:]
    return logits


def _silenced(module: object, inputs: object, output: Any) -> Any:
    return (0 * output[0], *output[1:]) if isinstance(output, tuple) else 0 * output
