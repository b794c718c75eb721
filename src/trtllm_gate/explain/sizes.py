"""Telling causes apart by the sizes and the layer that a message names. All text here is bare."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from trtllm_gate.explain.causes import Explanation

_ISSUES = "https://github.com/NVIDIA/TensorRT-LLM/issues"
_MEDUSA_DRAFTS = 63  # the default, and the tree of upstream's example
_LARGEST_BATCH = 256
_MEL_FRAMES = 3000
_INNER_LAYER = re.compile(r"layers/\d+/")

Reading = tuple[str, Explanation]
"""A kind of cause, of which one log reports each once, and its explanation."""


@dataclass(frozen=True)
class Message:
    before: str  # where TensorRT names the layer
    endings: list[str]  # from the error text on, for each line on which the message may end

    def numbers(self, pattern: str) -> list[tuple[int, ...]]:
        matches = (re.match(pattern, ending) for ending in self.endings)
        return [tuple(map(int, match.groups())) for match in matches if match]

    @property
    def layer(self) -> str:
        return self.before.rpartition("ErrorCode")[2]


def _broadcast(message: Message) -> Reading | None:
    sizes = r"\D{1,50}(\d{1,12})!=(\d{1,12})"
    # Only the && shows that the second number was not cut by a line break.
    pairs = message.numbers(sizes + r"(?:&|\\u0026)") or message.numbers(sizes)
    if not pairs or 0 in pairs[0] or _INNER_LAYER.search(message.layer):
        return None
    small, large = sorted(pairs[0])
    if "WhisperEncoder" in message.layer:
        return _whisper_sizes(small, large) or _whisper(f"The lengths {large} and {small} differ.")
    if "vocab_embedding" in message.layer:
        return _drafts(_medusa_detail(small, large) or f"Here {small} ids met {large} tokens.")
    # With no layer to go by: in every report the drafts' smaller size comes first.
    if pairs[0][0] == small and small <= _LARGEST_BATCH:
        return _draft_sizes(small, large) or _whisper_sizes(small, large)
    return _whisper_sizes(small, large) or _draft_sizes(small, large)


def _draft_sizes(tasks: int, tokens: int) -> Reading | None:
    if detail := _medusa_detail(tasks, tokens):
        return _drafts(detail)
    each, rest = divmod(tokens, tasks)
    # Twice as many tokens is more often Whisper, unless the batch is small.
    if not rest and tasks <= _LARGEST_BATCH and (2 < each <= 256 or (each == 2 and tasks <= 8)):
        return _drafts(f"{tasks} against {tokens} fits {each} tokens a request.", sure=False)
    return None


def _medusa_detail(tasks: int, tokens: int) -> str:
    """A step may also hold prompts, which have an id for each token."""
    generating, rest = divmod(tokens - tasks, _MEDUSA_DRAFTS)
    if rest or not 0 < generating <= min(tasks, _LARGEST_BATCH):
        return ""
    if generating == tasks:
        return f"Here {tasks} ids met {tasks} x {_MEDUSA_DRAFTS + 1} = {tokens} tokens."
    drafts = f"{generating} x {_MEDUSA_DRAFTS} draft tokens"
    return f"Here {tasks} ids met {tokens} tokens, which leaves {drafts} without one."


def _whisper_sizes(small: int, large: int) -> Reading | None:
    if small == (large + 1) // 2:
        return _whisper(f"Here {large} frames gave {small} positions, but {large} were expected.")
    if large - small == 1:
        return _whisper(f"{small} against {large} fits an odd number of frames, rounded both ways.")
    return None


def _slice(message: Message) -> Reading | None:
    if message.endings[-1].startswith("ISliceLayer"):
        if "vocab_embedding" in message.layer or "/" not in message.layer:
            detail = "Later releases stretch the ids with a slice, which works only for one id."
            return _drafts(detail, sure="vocab_embedding" in message.layer)
        return None
    size = r"exceedsbuffersize(\d{1,18})"
    whole = message.numbers(rf"slice(\d{{1,18}}){size}")
    for *parts, buffer in whole or message.numbers(rf"slice(\d{{1,18}})\+(\d{{1,18}}){size}"):
        if sum(parts) == 2 * buffer:
            return _whisper(f"A slice of {2 * buffer}, twice its buffer of {buffer}, fits that.")
    return None


def _encoder_length(message: Message) -> Reading | None:
    lengths = message.numbers(r"\D+(\d{1,12})\D+(\d{1,12})\)")
    if not lengths or lengths[0][1] != _MEL_FRAMES // 2 or lengths[0][0] > _MEL_FRAMES:
        return None
    return "frames", Explanation(
        f"The encoder's limit counts Whisper's mel frames ({lengths[0][0]} here), not its 1500 "
        "positions, and trtllm-build lowers the limit to 1500 unless --max_seq_len is given.",
        "Build the encoder with --max_input_len 3000 --max_seq_len 3000, and pass "
        "encoder_output_length = frames // 2.",
        "https://github.com/triton-inference-server/tensorrtllm_backend/issues/804",
    )


def _drafts(detail: str, *, sure: bool = True) -> Reading:
    return "drafts", Explanation(
        f"{'Speculative' if sure else 'Most likely, speculative'} decoding (Medusa, or lookahead) "
        "with a prompt table breaks at batch > 1: the runtime passes one prompt-table task id for "
        f"each generating request, but the engine needs one for each draft token too. {detail}",
        "Run such an engine at batch 1, or build it without speculative decoding or without "
        "--max_prompt_embedding_table_size. It fails even if no request carries a table.",
        f"{_ISSUES}/3137",
    )


def _whisper(detail: str) -> Reading:
    return "whisper", Explanation(
        "This points to a Whisper request whose encoder_output_length is missing or wrong. The "
        f"encoder halves the mel frames, but the length defaults to all of them. {detail}",
        "Pad the frames to an even number, and pass encoder_output_length = frames // 2.",
        f"{_ISSUES}/2338",
    )


READERS: dict[str, Callable[[Message], Reading | None]] = {
    "broadcast": _broadcast,
    "slice": _slice,
    "encoder-length": _encoder_length,
}
