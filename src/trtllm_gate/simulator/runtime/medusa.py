"""Medusa: a step checks a tree of draft tokens, and keeps the branch that greedy decoding takes."""

import torch
from torch import Tensor

from trtllm_gate.simulator.network.attention import StepTokens
from trtllm_gate.simulator.network.engine import DEVICE
from trtllm_gate.simulator.network.llama import LlamaNetwork
from trtllm_gate.simulator.runtime.job import Sequence
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.sampler import Logits


class Medusa:
    """Node 0 is the last accepted token. Path (a, b) is head 0's choice a, then head 1's b."""

    def __init__(self, choices: list[list[int]], network: LlamaNetwork, sampler: Sampler) -> None:
        self.network, self.sampler = network, sampler
        self.paths = sorted({(), *map(tuple, choices)}, key=lambda path: (len(path), path))
        self._check(choices)
        self.children = [
            [node for node, child in enumerate(self.paths) if child and child[:-1] == path]
            for path in self.paths
        ]
        seen = [[path[: len(other)] == other for other in self.paths] for path in self.paths]
        self.mask = torch.tensor(seen, device=DEVICE)

    def add_drafts(self, span: StepTokens, drafts: list[int]) -> None:
        span.tokens = span.tokens + drafts
        span.positions = [span.start + len(path) for path in self.paths]
        span.tree = self.mask

    def extend(self, sequence: Sequence, logits: list[Logits], hidden: Tensor) -> None:
        """`logits` and `hidden` have a row for each node; in the first step, just one."""
        branch = [0]
        while (node := self.accept(sequence, branch[-1], logits)) is not None:
            branch.append(node)
        self.keep_branch(sequence, branch)
        sequence.drafts = self.draft(hidden[branch[-1]])

    def accept(self, sequence: Sequence, node: int, logits: list[Logits]) -> int | None:
        """Add the token that follows `node`. If a child drafted it, give that child."""
        token = self.sampler.extend(sequence, logits[node])
        if sequence.finished or not sequence.drafts:
            return None
        return next((c for c in self.children[node] if sequence.drafts[c - 1] == token), None)

    def keep_branch(self, sequence: Sequence, branch: list[int]) -> None:
        """Move the accepted nodes' keys and values so that they follow the root."""
        pool, root = self.network.pool, sequence.cached - 1
        if len(branch) > 1:
            rows = pool.rows(sequence.beams[0].slots, root, root + len(self.paths))
            pool.copy_rows([rows[node] for node in branch], rows[: len(branch)])
        sequence.cached = root + len(branch)

    def draft(self, hidden: Tensor) -> list[int]:
        best = self.network.medusa_logits(hidden).topk(16).indices.tolist()
        return [best[len(path) - 1][path[-1]] for path in self.paths[1:]]

    def _check(self, choices: list[list[int]]) -> None:
        config = self.network.engine.config
        check(0 < len(choices) <= config["max_draft_len"], "Too many Medusa choices")
        check(len(self.paths[-1]) <= config["num_medusa_heads"], "A Medusa path is too long")
        check(max(map(max, choices)) < 16, "A Medusa choice is 16 or more")
        check(all(path[:-1] in self.paths for path in self.paths), "A Medusa path has no parent")
