"""`tensorrt_llm.runtime`: the Python runtime, which decodes one static batch at a time."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from trtllm_gate.simulator.native import InvalidShape
from trtllm_gate.simulator.network.engine import DEVICE, DTYPE, Engine
from trtllm_gate.simulator.runtime.job import Job, Sequence, sequences_of
from trtllm_gate.simulator.runtime.model import Model
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins.kv.cache import CacheSettings

Choices = list[list[int]] | None


@dataclass
class SamplingConfig:
    end_id: int
    pad_id: int
    max_new_tokens: int = 20
    _: KW_ONLY
    output_sequence_lengths: bool = False
    return_dict: bool = False


class GenerationSession:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def setup(
        self,
        batch_size: int,
        max_context_length: int,
        max_new_tokens: int,
        *,
        medusa_choices: Choices = None,
    ) -> None:
        self._batch_size, self._max_new_tokens = batch_size, max_new_tokens
        self._longest = max_context_length + max_new_tokens
        limits = self._engine.limits
        each = self._longest + limits["max_draft_len"] + limits["tokens_per_block"]
        cache = CacheSettings(batch_size * each)
        settings = Settings(cache, batch_size, batch_size * each, medusa_choices=medusa_choices)
        self._model = Model(settings, self._engine, None)

    def decode(
        self,
        input_ids: Tensor,
        context_lengths: Tensor,
        sampling_config: SamplingConfig,
        prompt_embedding_table: Tensor | None = None,
        tasks: Tensor | None = None,
        prompt_vocab_size: Tensor | None = None,
        *,
        output_sequence_lengths: bool = False,
        return_dict: bool = False,
    ) -> Any:
        assert len(context_lengths) == self._batch_size, "Given batch size is not that of setup()"
        assert input_ids.device.type == DEVICE, "The inputs must be on the GPU"
        prompts = input_ids.split_with_sizes(context_lengths.tolist())
        end_id = sampling_config.end_id
        jobs = [Job(p.tolist(), self._max_new_tokens, end_id=end_id) for p in prompts]
        if prompt_embedding_table is not None:
            assert tasks is not None
            assert prompt_vocab_size is not None
            tables = torch.split(prompt_embedding_table.to(DTYPE), int(prompt_vocab_size))
            jobs = [replace(j, table=tables[task]) for j, task in zip(jobs, tasks, strict=True)]
        outputs = self._outputs(self._run(jobs), end_id)
        if not output_sequence_lengths:
            del outputs["sequence_lengths"]
        return outputs if return_dict else outputs["output_ids"]

    @torch.inference_mode()
    def _run(self, jobs: list[Job]) -> list[Sequence]:
        sequences = [sequence for job in jobs for sequence in sequences_of(job)]
        while going := [sequence for sequence in sequences if not sequence.finished]:
            try:
                self._model.step({sequence: sequence.length for sequence in going})
            except InvalidShape:
                raise RuntimeError(f"Executing TRT engine failed step={going[0].steps}!") from None
        for sequence in sequences:
            self._model.memory.release(sequence)
        return sequences

    def _outputs(self, sequences: list[Sequence], end_id: int) -> dict[str, Any]:
        rows = [sequence.beams[0].tokens for sequence in sequences]
        padded = [[row + [end_id] * (self._longest - len(row))] for row in rows]
        outputs: dict[str, Any] = {
            "output_ids": torch.tensor(padded, dtype=torch.int32, device=DEVICE),
            "sequence_lengths": torch.tensor([[len(row)] for row in rows], device=DEVICE),
        }
        if self._model.drafter:
            outputs["steps_to_finish"] = max(sequence.steps for sequence in sequences)
        return outputs


class ModelRunner:
    session: GenerationSession

    def __init__(self, engine: Engine) -> None:
        self.session = GenerationSession(engine)
        self._limits = engine.limits

    @classmethod
    def from_dir(cls, engine_dir: str, *, medusa_choices: Choices = None) -> "ModelRunner":
        engine = Engine.load(Path(engine_dir))
        assert not medusa_choices or engine.limits["max_draft_len"], "max_medusa_tokens is 0."
        return cls(engine)

    def generate(
        self,
        batch_input_ids: list[Tensor],
        *,
        prompt_table: Tensor | None = None,
        prompt_tasks: str | None = None,
        medusa_choices: Choices = None,
        **kwargs: Any,
    ) -> Any:
        config, lengths = SamplingConfig(**kwargs), [len(ids) for ids in batch_input_ids]
        self._check("Input batch size", len(lengths), "max_batch_size")
        self._check("Maximum input length", max(lengths), "max_input_len")
        self._check("Maximum length", max(lengths) + config.max_new_tokens, "max_seq_len")
        sizes = len(lengths), max(lengths), config.max_new_tokens
        self.session.setup(*sizes, medusa_choices=medusa_choices)
        return self.session.decode(
            torch.cat(batch_input_ids).to(DEVICE),
            torch.tensor(lengths),
            config,
            *_table_inputs(prompt_table, prompt_tasks or ",".join("0" * len(lengths))),
            output_sequence_lengths=config.output_sequence_lengths,
            return_dict=config.return_dict,
        )

    def _check(self, what: str, value: int, limit: str) -> None:
        if value > self._limits[limit]:
            raise RuntimeError(f"{what} ({value}) exceeds the engine or specified limit")


def _table_inputs(table: Tensor | None, tasks: str) -> list[Tensor]:
    if table is None:
        return []
    numbers = torch.tensor([int(task) for task in tasks.split(",")])
    return [table.view(-1, table.shape[-1]).to(DEVICE), numbers, torch.tensor([table.shape[-2]])]
