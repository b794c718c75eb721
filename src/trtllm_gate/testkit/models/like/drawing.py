"""Random weights for any architecture, chosen by the names of its tensors.

Each tensor has a seed of its own, made from its name, so that neither the order of the tensors nor
the version of transformers matters. The scales make every part of the model count:

- Attention is sharp, so that one cached token can matter.
- Each token has two favoured successors, and the context decides between them.
- Routers have wide margins, since a near-tie would pick another expert in 16 bits. They read only
  the first channels, which hold a ranking of the experts for each token. No layer writes there.
"""

import math
import re
import zlib
from collections.abc import Sequence

import numpy as np
import torch

from trtllm_gate.testkit.models.like.shrinking import CHOSEN_EXPERTS, EXPERTS, first_of, rope_of
from trtllm_gate.testkit.models.networks import Config, settings_of, tensor_shapes
from trtllm_gate.testkit.models.weights import Array, Draw, Weights
from trtllm_gate.util.errors import InputError

EMBEDDING, HEAD, LAST_NORM = "model.embed_tokens.weight", "lm_head.weight", "model.norm.weight"
MOST_PARAMETERS = 10**9
LOGIT_SPREAD = 2.3
SHARPNESS = 1.6  # of queries, and of keys
# About how much of the last hidden state is the token's own embedding.
EMBEDDING_SHARE = 0.5
EMBEDDING_SCALE = 2**-6  # as small as a trained model's, so that a norm's epsilon matters as much

_ROUTER = re.compile(r"\.(gate|router|wg)\.(weight|bias)$")
_WRITER = re.compile(r"\.(o_proj|down_proj|w2|c_proj)(\.weight|\.bias|_bias)?$")
_QUERY_OR_KEY = re.compile(r"\.(q_proj|k_proj|q_b_proj|q_norm|k_norm|(query|key)_layernorm)\.")
_WITH_KEYS = re.compile(r"\.(qkv_proj|kv_b_proj|kv_a_proj_with_mqa)\.")
# These families' norms multiply by one plus their weight.
_NORMS_ADD_ONE = ("gemma", "nemotron", "qwen3_next")


def random_weights(config: Config, spoken: Sequence[int]) -> Weights:
    """The model generates only the `spoken` tokens. Its weights are exact in its own type."""
    drawer = _Drawer(config)
    weights = {name: drawer.tensor(name) for name in drawer.shapes if name != HEAD}
    if HEAD in drawer.shapes:
        weights[HEAD] = _head(weights[EMBEDDING] / drawer.embedding_scale, np.asarray(spoken))
    dtype = torch.bfloat16 if config["dtype"] == "bfloat16" else torch.float16
    return {name: rounded(value, dtype) for name, value in weights.items()}


def rounded(values: Array, dtype: torch.dtype) -> Array:
    """As float16, which holds a bfloat16 weight exactly. numpy has no bfloat16."""
    return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(dtype).half().numpy()


def _draw_for(name: str) -> Draw:
    return Draw(7, zlib.crc32(name.encode()))


def _head(embedding: Array, spoken: np.ndarray) -> Array:
    """The favoured successors stand a little above the best of all other tokens."""
    draw, width = _draw_for(HEAD), embedding.shape[1]
    wanted = math.sqrt(2 * math.log(len(spoken))) + 1
    favour = min(1, round(wanted / (EMBEDDING_SHARE * math.sqrt(width / 2)), 2))
    head = np.zeros(embedding.shape, np.float32)
    # Tokens that are never generated, such as a chat template's, have successors too.
    for _ in range(2):
        order = draw.state.permutation(len(embedding))
        head += embedding[order] * np.float32(favour / math.sqrt(2))
    if favour < 1:
        head += draw.normalish(*head.shape, std=math.sqrt(1 - favour**2))
    head[np.setdiff1d(np.arange(len(head)), spoken)] = 0
    return head * np.float32(LOGIT_SPREAD / math.sqrt(width))


class _Drawer:
    def __init__(self, config: Config) -> None:
        settings = settings_of(config)
        self.shapes = tensor_shapes(config)
        if not {EMBEDDING, LAST_NORM} <= self.shapes.keys():
            raise InputError(f"it has no tensors called {EMBEDDING} and {LAST_NORM}")
        if (size := sum(map(math.prod, self.shapes.values()))) > MOST_PARAMETERS:
            raise InputError(f"it is too large even when shrunk, with {size:,} parameters")
        self.family, self.width = settings.model_type, settings.hidden_size
        self.experts = first_of(settings, EXPERTS)
        self.groups = getattr(settings, "n_group", None) or 1
        self.expert_loudness = math.sqrt(first_of(settings, CHOSEN_EXPERTS) / 2) / (
            getattr(settings, "routed_scaling_factor", None) or 1
        )
        self.is_tied = HEAD not in self.shapes
        self.norms_outputs = any("post_feedforward_layernorm" in name for name in self.shapes)
        self.biases_scores = any("e_score_correction_bias" in name for name in self.shapes)
        # Gemma multiplies its embeddings by the root of the width.
        if self.is_tied or self.family.startswith("gemma"):
            self.embedding_scale = 1 / math.sqrt(self.width)
        else:  # EXAONE 4 norms only its layers' outputs, so they would get too little input
            self.embedding_scale = 1.0 if self.norms_outputs else EMBEDDING_SCALE
        # Layers are together about as loud as the embedding that they add to.
        self.loudness = math.sqrt(2 / settings.num_hidden_layers)
        self.loudness *= 1 if self.family.startswith("gemma") else self.embedding_scale
        rope = rope_of(config)
        is_yarn = "yarn" in (rope.get("rope_type"), rope.get("type"))  # it sharpens attention
        sharpness = SHARPNESS / (1 + 0.1 * math.log(rope["factor"] if is_yarn else 1))
        # Each sharp layer magnifies the rounding errors of those before it.
        self.sharpness = round(sharpness * (0.8 if settings.num_hidden_layers > 2 else 1), 2)

    def tensor(self, name: str) -> Array:
        draw, shape = _draw_for(name), self.shapes[name]
        if name == EMBEDDING:
            return self._embedding(draw, *shape)
        if name.endswith("e_score_correction_bias"):
            return self._score_bias(draw)
        if _ROUTER.search(name) and shape[0] == self.experts:
            return self._router(draw, shape)
        if name.endswith(".sinks"):  # about as strong as all of a window's keys together
            return 5 + draw.normalish(*shape, std=1.5)
        if "norm" in name:
            return self._norm(draw, name, shape)
        if len(shape) == 3 and ".experts." in name:  # all experts in one: [experts, in, out]
            return np.stack([self._linear(draw, name, shape[:0:-1]).T for _ in range(shape[0])])
        if name.endswith("_bias") and ".experts." in name:
            return np.stack([self._linear(draw, name, shape[1:]) for _ in range(shape[0])])
        if len(shape) == 2 or name.endswith(".bias"):
            return self._linear(draw, name, shape)
        raise InputError(f"it has a kind of tensor that the suite cannot draw: {name}")

    def _embedding(self, draw: Draw, tokens: int, width: int) -> Array:
        rows = draw.normalish(tokens, width).astype(np.float32)
        if self.experts:
            ranks = draw.state.random_sample((tokens, self.experts)).argsort(axis=1, kind="stable")
            rows[:, : self.experts] = (ranks + 0.5 - self.experts // 2) * (3.5 / self.experts)
        return rows * np.float32(self.embedding_scale)

    def _router(self, draw: Draw, shape: tuple[int, ...]) -> Array:
        """Where a bias is added to the scores, those are 0 or 1, so that no sum is a near-tie."""
        if len(shape) == 1:  # one expert is never chosen
            return np.where(np.arange(self.experts) == 1, -16.0, 0.0)
        gain = 1024 if self.biases_scores else 2
        rows, columns = shape
        return gain * np.eye(rows, columns)[draw.state.permutation(self.experts)]

    def _score_bias(self, draw: Draw) -> Array:
        """No two experts tie, nor the best two of one group with those of another."""
        group = np.arange(self.experts) // (self.experts // self.groups)
        steps = 2 * self.groups * draw.state.permutation(self.experts) + group
        return np.asarray(steps / 2 ** (4 * self.groups * self.experts - 1).bit_length())

    def _norm(self, draw: Draw, name: str, shape: tuple[int, ...]) -> Array:
        is_bias = name.endswith(".bias")
        values = draw.normalish(*shape, std=0.15 if is_bias else 0.25)
        if shape == (self.width,):
            values[: self.experts] = 0
        if is_bias:
            return values
        values = 1 + values
        if _QUERY_OR_KEY.search(name):
            values *= self.sharpness
        elif self.norms_outputs and ".post_" in name:
            values *= 0.9 * self.loudness
        elif name == LAST_NORM and self.is_tied:
            # With all signs alike, a token's best successor would be itself.
            values *= LOGIT_SPREAD * draw.state.permutation(np.resize([1, -1], self.width))
        return values - 1 if self.family.startswith(_NORMS_ADD_ONE) else values

    def _linear(self, draw: Draw, name: str, shape: tuple[int, ...]) -> Array:
        gain = self._gain(name)
        is_bias = len(shape) == 1
        values = (
            draw.normalish(*shape, std=0.2 * gain) if is_bias else draw.matrix(*shape, gain=gain)
        )
        if _WRITER.search(name):
            values[: self.experts] = 0
        return values

    def _gain(self, name: str) -> float:
        if _QUERY_OR_KEY.search(name):
            return self.sharpness
        if _WITH_KEYS.search(name):
            return 0.85 * self.sharpness
        clamps = self.family == "gpt_oss" and ".experts." in name  # at 7, which must be reached
        if not _WRITER.search(name):
            return 3.0 if clamps else 1.0
        gain = 1.5 * self.loudness * (self.expert_loudness if ".experts." in name else 1)
        return gain / 8 if clamps else gain
