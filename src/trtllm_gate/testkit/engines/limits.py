"""What a built engine can take, from the `config.json` that `trtllm-build` wrote beside it."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trtllm_gate.util.errors import InputError

FULL_CLIP = 3000


@dataclass(frozen=True)
class Limits:
    vocab_size: int
    batch: int
    beams: int
    prompt: int  # tokens that a prompt can surely have; some engines take more
    sequence: int  # of prompt and output together
    drafts: int
    reuses_blocks: bool
    n_mels: int = 0
    frames: int = 0  # that both engines take
    encoder_input: int = 0  # frames beyond which the encoder refuses a clip


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    types = {"version": str, "pretrained_config": dict, "build_config": dict}
    if not (isinstance(config, dict) and all(type(config.get(k)) is t for k, t in types.items())):
        raise InputError(f"{path} was not written by trtllm-build: it needs {', '.join(types)}")
    return config


def read_limits(decoder: Path, encoder: Path | None = None) -> Limits:
    try:
        return _limits(read_config(decoder), read_config(encoder) if encoder else None)
    except (KeyError, TypeError) as error:
        raise InputError(f"{decoder}: config.json lacks a limit: {error}") from error


def _limits(decoder: dict[str, Any], encoder: dict[str, Any] | None) -> Limits:
    build = decoder["build_config"]
    drafts, step = build["max_draft_len"], build["max_num_tokens"] or build["max_seq_len"]
    sizes = {"batch": build["max_batch_size"]}
    if encoder:
        _check_encoder_limits(build, encoder["build_config"]["max_input_len"])
        frames = FULL_CLIP, encoder["build_config"]["max_input_len"], build["max_encoder_input_len"]
        sizes = {
            "batch": min(sizes["batch"], encoder["build_config"]["max_batch_size"]),
            "n_mels": encoder["pretrained_config"]["n_mels"],
            "frames": min(frames) // 2 * 2,
            "encoder_input": frames[1],
        }
    return Limits(
        vocab_size=decoder["pretrained_config"]["vocab_size"],
        beams=build["max_beam_width"],
        prompt=min(build["max_input_len"], step - drafts, build["max_seq_len"] - drafts - 1),
        sequence=build["max_seq_len"] - drafts,
        drafts=drafts,
        reuses_blocks=build["plugin_config"]["use_paged_context_fmha"]
        and not build.get("gather_context_logits"),
        **sizes,
    )


def _check_encoder_limits(decoder: dict[str, Any], encoder_frames: int) -> None:
    """Refuse a decoder that was built for shorter clips than its encoder.

    The Executor sizes the decoder's table of cross-attention blocks by the encoder's limit.
    """
    block = decoder["plugin_config"]["tokens_per_block"]
    decoder_frames = decoder["max_encoder_input_len"]
    if math.ceil(encoder_frames / block) > math.ceil(decoder_frames / block):
        raise InputError(
            f"the decoder's --max_encoder_input_len ({decoder_frames}) is below the encoder's "
            f"--max_input_len ({encoder_frames}), and the Executor then fails every clip with "
            "'has invalid shape'. Build both with one number"
        )
