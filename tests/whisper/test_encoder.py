"""The encoder alone, through `Session`, as in upstream's example.

The Executor has a `return_encoder_output` option, but nothing in its source fills that tensor.
"""

import numpy as np
import pytest
import tensorrt_llm
import torch

from fixtures.python_runtime import DEVICE, int32, synchronize
from fixtures.setups import Setup, on
from trtllm_gate.testkit.models.inputs import mel

encoder = Setup("encoder_session", "float16", "whisper", needs=("trtllm-build",))


def encode(session, clips):
    inputs = {
        "input_features": torch.from_numpy(np.concatenate(clips)),
        "input_lengths": int32([len(clip) for clip in clips]),
        "position_ids": int32([at for clip in clips for at in range(len(clip) // 2)]),
    }
    types = map(tensorrt_llm.str_dtype_to_trt, ("float16", "int32", "int32"))
    shapes = (tuple(tensor.shape) for tensor in inputs.values())
    (info,) = session.infer_shapes(
        list(map(tensorrt_llm.runtime.TensorInfo, inputs, types, shapes))
    )
    inputs = {name: tensor.to(DEVICE) for name, tensor in inputs.items()}
    output = torch.zeros(tuple(info.shape), dtype=torch.float16, device=DEVICE)
    synchronize()
    assert session.run(inputs=inputs, outputs={info.name: output}, stream=0)
    synchronize()
    return output.float().cpu().numpy()


@pytest.mark.parametrize("lengths", [[10], [3000], [3000, 50, 1000]], ids=["10", "3000", "mixed"])
@on(encoder)
def test_encoder_output(encoder_session, oracle, lengths):
    clips = [mel(frames, oracle.model.n_mels, seed) for seed, frames in enumerate(lengths)]
    outputs = np.split(encode(encoder_session, clips), np.cumsum(lengths[:-1], dtype=int) // 2)
    for clip, output in zip(clips, outputs, strict=True):
        oracle.assert_encoded(clip, output)
