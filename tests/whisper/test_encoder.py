"""The encoder alone, through `Session`, as in upstream's example.

The Executor has a `return_encoder_output` option, but nothing in its source fills that tensor.
"""

import numpy as np
import pytest
import torch

from fixtures.setups.python_runtime import whisper_encoder
from trtllm_gate.testkit.clients.runner import int32
from trtllm_gate.testkit.models.inputs import mel
from trtllm_gate.testkit.scenarios.speech import clips_of
from trtllm_gate.testkit.setups import on


@pytest.mark.parametrize("lengths", [[10], [3000], [3000, 50, 1000]], ids=["10", "3000", "mixed"])
@on(whisper_encoder)
def test_encoder_output(encoder, oracle, lengths):
    clips = clips_of(oracle, lengths)
    features = torch.from_numpy(np.concatenate(clips))
    position_ids = int32([position for frames in lengths for position in range(frames // 2)])

    packed = encoder.encode(features, int32(lengths), position_ids)

    outputs = packed.float().cpu().split([frames // 2 for frames in lengths])
    for clip, output in zip(clips, outputs, strict=True):
        oracle.assert_encoded(clip, output.numpy())


@pytest.mark.needs("engine-graph")
@pytest.mark.parametrize(
    ("frames", "positions"), [(3000, 3000), (2999, 1499)], ids=["no-output-length", "odd-length"]
)
@on(whisper_encoder)
def test_the_shapes_that_the_runtimes_pass(encoder, oracle, assert_no_error, frames, positions):
    """The encoder's side of https://github.com/NVIDIA/TensorRT-LLM/issues/2338.

    Without `encoder_output_length`, the Executor makes one position id for each frame. For an odd
    clip, upstream's example makes `frames // 2`. The convolutions leave 1500 rows both times.
    """
    clip = mel(frames, oracle.model.n_mels, seed=0)
    position_ids = torch.arange(positions, dtype=torch.int32)

    with assert_no_error("broadcast", "slice"):
        output = encoder.encode(torch.from_numpy(clip), int32([frames]), position_ids)

    oracle.assert_encoded(clip, output.float().cpu().numpy())
