"""The encoder alone, through `Session`, as in upstream's example.

The Executor has a `return_encoder_output` option, but nothing in its source fills that tensor.
"""

import numpy as np
import pytest
import torch

from fixtures.python_runtime import encode, int32
from fixtures.setups import Setup, on
from trtllm_gate.testkit.models.inputs import mel

encoder = Setup("encoder_session", "float16", "whisper", needs=("trtllm-build",))


@pytest.mark.parametrize("lengths", [[10], [3000], [3000, 50, 1000]], ids=["10", "3000", "mixed"])
@on(encoder)
def test_encoder_output(encoder_session, oracle, lengths):
    clips = [mel(frames, oracle.model.n_mels, seed) for seed, frames in enumerate(lengths)]
    features = torch.from_numpy(np.concatenate(clips))
    position_ids = int32([position for frames in lengths for position in range(frames // 2)])

    packed = encode(encoder_session, features, int32(lengths), position_ids)

    outputs = packed.float().cpu().split([frames // 2 for frames in lengths])
    for clip, output in zip(clips, outputs, strict=True):
        oracle.assert_encoded(clip, output.numpy())


@pytest.mark.needs("engine-graph")
@pytest.mark.parametrize(
    ("frames", "positions"), [(3000, 3000), (2999, 1499)], ids=["no-output-length", "odd-length"]
)
@on(encoder)
def test_the_shapes_that_the_runtimes_pass(encoder_session, oracle, frames, positions):
    """The encoder's side of https://github.com/NVIDIA/TensorRT-LLM/issues/2338.

    Without `encoder_output_length`, the Executor makes one position id for each frame. For an odd
    clip, upstream's example makes `frames // 2`. The convolutions leave 1500 rows both times.
    """
    clip = mel(frames, oracle.model.n_mels, seed=0)
    position_ids = torch.arange(positions, dtype=torch.int32)

    output = encode(encoder_session, torch.from_numpy(clip), int32([frames]), position_ids)

    oracle.assert_encoded(clip, output.float().cpu().numpy())
