"""Llama and Qwen2, with prompt tables and Medusa heads."""

import torch
from torch import Tensor
from torch.nn.functional import silu

from trtllm_gate.simulator import native
from trtllm_gate.simulator.network.attention import SelfAttention, StepTokens, ints
from trtllm_gate.simulator.network.engine import DEVICE, DTYPE, Engine
from trtllm_gate.simulator.network.pool import Pool
from trtllm_gate.simulator.network.rope import scaled


class LlamaNetwork:
    def __init__(self, engine: Engine, pool: Pool) -> None:
        self.engine, self.pool = engine, pool
        rotates = engine.config.get("position_embedding_type") == "rope_gpt_neox"
        exponents = torch.arange(0, engine.head_size, 2, device=DEVICE) / engine.head_size
        self._frequencies = rotates * engine.config["rotary_base"] ** -exponents
        self._frequencies = scaled(self._frequencies, engine.config.get("rotary_scaling"))

    def hidden_states(self, spans: list[StepTokens]) -> Tensor:
        engine, attention = self.engine, SelfAttention(self.pool, spans)
        angles = ints([at for span in spans for at in span.positions])[:, None] * self._frequencies
        turn = torch.polar(torch.ones_like(angles), angles)[:, None]
        x = self.embed(spans)
        for layer, name in enumerate(engine.layers):
            q, k, v = engine.qkv(f"{name}.attention", self._norm(f"{name}.input_layernorm", x))
            attended = attention.attend(layer, _rotated(q, turn), _rotated(k, turn), v)
            x = x + engine.linear(f"{name}.attention.dense", attended)
            x = x + self._mlp(f"{name}.mlp", self._norm(f"{name}.post_layernorm", x))
        return self._norm("transformer.ln_f", x)

    def embed(self, spans: list[StepTokens]) -> Tensor:
        """Token V + i is row i of its task's table. The tasks' tables are padded to one size."""
        vocabulary = self.engine.weights["transformer.vocab_embedding.weight"]
        ids = ints([token for span in spans for token in span.tokens])
        if not self.engine.limits["max_prompt_embedding_table_size"]:
            return vocabulary[ids]
        tables = [vocabulary[:1] * 0 if span.table is None else span.table for span in spans]
        padded = torch.nn.utils.rnn.pad_sequence(tables, batch_first=True)
        rows = self.table_rows(ids - len(vocabulary), self.tasks(spans), padded.shape[1])
        everything = torch.cat([vocabulary, padded.flatten(0, 1)])
        return everything[torch.where(ids < len(vocabulary), ids, len(vocabulary) + rows)]

    def tasks(self, spans: list[StepTokens]) -> list[int]:
        """Whose table each token reads."""
        return [task for task, span in enumerate(spans) for _ in span.tokens]

    def table_rows(self, rows: Tensor, tasks: list[int], rows_per_task: int) -> Tensor:
        native.broadcast(len(tasks), len(rows))
        return rows + ints(tasks) * rows_per_task

    def medusa_logits(self, hidden: Tensor) -> Tensor:
        """[heads, vocabulary] for one position."""
        linear, logits = self.engine.linear, []
        for number in range(self.engine.config["num_medusa_heads"]):
            head = f"medusa_heads.{number}"
            state = hidden + silu(linear(f"{head}.medusa_layers.0.linear", hidden))
            logits.append(linear(f"{head}.lm_head", state))
        return torch.stack(logits)

    def _mlp(self, name: str, x: Tensor) -> Tensor:
        linear = self.engine.linear
        return linear(f"{name}.proj", silu(linear(f"{name}.fc", x)) * linear(f"{name}.gate", x))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        power = x.float().square().mean(-1, keepdim=True) + self.engine.config["norm_epsilon"]
        normal: Tensor = (x * power.rsqrt()).to(DTYPE)
        return normal * self.engine.weights[f"{name}.weight"]


def _rotated(x: Tensor, turn: Tensor) -> Tensor:
    turned = torch.complex(*x.float().chunk(2, dim=-1)) * turn
    return torch.cat([turned.real, turned.imag], dim=-1).to(DTYPE)
