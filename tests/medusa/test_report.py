"""Medusa with a prompt table works for one request and fails for two.

The engine is a Llama with four Medusa heads, built by engines/medusa-table.toml:

    trtllm-build --speculative_decoding_mode medusa --max_prompt_embedding_table_size 128 ...

Expected: each request gets the tokens that greedy decoding of the base model gives.
Actual, at batch 2: `RuntimeError: Executing TRT engine failed step=1!`, after TensorRT logs
`Broadcast has incompatible dimensions: 2 != 128 && 2 != 1 && 128 != 1` (0.16) or
`ISliceLayer has out of bounds access on axis 0` (1.0 and 1.3).

docs/medusa.md has the cause and two workarounds.
"""

import pytest
import torch
from tensorrt_llm import runtime

from fixtures.setups.reported import medusa_report
from trtllm_gate.testkit.clients.reply import Output
from trtllm_gate.testkit.clients.runner import DEVICE
from trtllm_gate.testkit.scenarios.medusa import TREE_63
from trtllm_gate.testkit.setups import on

pytestmark = pytest.mark.usefixtures("logged_calls")


@pytest.mark.parametrize("batch", [1, 2], ids="batch{}".format)
@on(medusa_report)
def test_an_image_for_each_request(engine, oracle, assert_no_error, batch):
    model = engine.model
    session = runtime.ModelRunner.from_dir(engine.decoder, medusa_choices=TREE_63).session

    # The images have 12 and 20 patches, so the table is padded with zeros to 20 rows for each.
    patches = [12, 20][:batch]
    table = torch.zeros(batch, max(patches), model.hidden_size, dtype=torch.float16)
    generator = torch.Generator().manual_seed(0)
    for task, rows in enumerate(patches):
        table[task, :rows] = torch.randn(rows, model.hidden_size, generator=generator)
    # The token vocab_size + i stands for row i of the request's image.
    prompts = [[5, 6, 7, *range(model.vocab_size, model.vocab_size + rows), 8] for rows in patches]
    lengths = [len(prompt) for prompt in prompts]
    input_ids = [token for prompt in prompts for token in prompt]

    session.setup(batch, max(lengths), max_new_tokens=16, medusa_choices=TREE_63)
    with assert_no_error("broadcast", "slice"):
        outputs = session.decode(
            torch.tensor(input_ids, dtype=torch.int32, device=DEVICE),
            torch.tensor(lengths, dtype=torch.int32, device=DEVICE),
            runtime.SamplingConfig(end_id=model.end_id, pad_id=model.end_id),
            prompt_embedding_table=table.flatten(0, 1).to(DEVICE),
            tasks=torch.arange(batch, dtype=torch.int32, device=DEVICE),
            prompt_vocab_size=torch.tensor([max(patches)], dtype=torch.int32, device=DEVICE),
            output_sequence_lengths=True,
            return_dict=True,
        )

    for task, prompt in enumerate(prompts):
        end = int(outputs["sequence_lengths"][task, 0])
        tokens = outputs["output_ids"][task, 0, len(prompt) : end].tolist()
        assert len(tokens) == 16
        oracle.assert_greedy(prompt, Output(0, tokens), table[task].numpy())
