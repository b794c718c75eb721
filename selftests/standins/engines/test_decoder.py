"""The operator that picks `GenerationSession`'s tokens."""

import pytest
import torch
from rig.networks import ints
from torch.nn.functional import one_hot

from trtllm_gate.standins.engines.decoder import DynamicDecodeOp
from trtllm_gate.standins.errors import NoStandIn

VOCABULARY, PADDED, END = 10, 12, 9


def decoder(beams=1, top_k=1, added_since_0_16=0):
    operator = DynamicDecodeOp(2, 1, VOCABULARY, PADDED, 1, 1, torch.float32)
    operator.setup(2, beams, ints([1, top_k]), *[None] * (14 + added_since_0_16), False, False)
    return operator


@pytest.mark.parametrize("added", [0, 1, 2], ids=["0.16", "1.0", "1.3"])
def test_each_sequence_goes_on_until_its_end_id_or_the_limit(added):
    operator = decoder(added_since_0_16=added)
    rows, new = ints([[1, 0, 0, 0, 0], [1, 2, 0, 0, 0]]), ints([[0], [0]])
    lengths, finished = ints([1, 2]), torch.zeros(2, 1, dtype=torch.uint8)

    def step(best):
        logits = one_hot(torch.tensor(best), PADDED).float()[:, None]
        logits[..., VOCABULARY:] = 5  # the padding of the vocabulary must never be picked
        stop = operator.forward(
            *(logits, 0, 2, 5, 0, 0, 2, ints([END, END]), None, ints([1, 2]), ints([[5], [5]])),
            *(None, None, 0, None, None, 0, None, rows, new, finished, finished, lengths),
            *[None] * 14,
        )
        return stop.item()

    assert [step([3, 4]), step([END, 5]), step([7, 6])] == [False, False, True]
    assert rows.tolist() == [[1, 3, END, 0, 0], [1, 2, 4, 5, 6]]
    assert lengths.tolist() == [2, 5]
    assert new[1] == 6


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"beams": 2}, "beam_width"), ({"top_k": 4}, "top_k"), ({"added_since_0_16": 3}, "22 arg")],
)
def test_nothing_else_is_decoded_as_if_it_were_greedy(options, reason):
    with pytest.raises(NoStandIn, match=reason):
        decoder(**options)
