"""A byte-level tokenizer, with a chat template, for the tiny Llama's 512 tokens.

A piece's text depends on its context in two ways, as with real tokenizers. A character outside
ASCII takes two or more pieces, and a text's first piece loses its leading space.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SIZE = 512
SPECIAL = ("</s>", "<s>", "<|turn|>")  # the tiny Llama ends with 0, and begins with 1
END_ID, BEGIN_ID, TURN_ID = range(len(SPECIAL))
BROKEN = "\N{REPLACEMENT CHARACTER}"  # stands for bytes that are no whole character
WORDS = (
    *("the", "and", "that", "with", "from", "have", "this", "not", "but", "one", "all", "you"),
    *("red", "green", "blue", "sun", "moon", "rain", "wind", "tree", "bird", "fish", "cat", "dog"),
)
_FRAGMENTS = ('{"', '":', '",', '"}', "true", "false", "ing", "er", "ed", "ly", "re", "12", "00")
# Without these, the random model seldom finds its way out of the white space in guided JSON.
_WAYS_OUT = tuple(space + sign for space in " \n\t" for sign in '":,}')
CHAT_TEMPLATE = (
    "{{ bos_token }}"
    "{% for message in messages %}<|turn|>{{ message.role }}\n{{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant:{% endif %}"
)


def _pieces() -> list[bytes]:
    texts = [*(f" {word}" for word in WORDS), *WORDS, *_FRAGMENTS, *_WAYS_OUT]
    # A piece is made by adding one byte to a shorter piece, so each prefix is a piece too.
    prefixes = [text[:end].encode() for text in texts for end in range(2, len(text) + 1)]
    # The first two of a Chinese character's three bytes. Any of 64 single bytes completes it.
    unfinished = [chr(code).encode()[:2] for code in range(0x4E00, 0xA000, 64)]
    special, single = [name.encode() for name in SPECIAL], [bytes([byte]) for byte in range(256)]
    return list(dict.fromkeys([*special, *single, *prefixes, *unfinished]))[:SIZE]


PIECES = _pieces()


def text_of(tokens: Sequence[int], *, keep_special: bool = False) -> str:
    """What the tokens must decode to. It uses none of the libraries that a release does."""
    shown = [token for token in tokens if keep_special or token >= len(SPECIAL)]
    return b"".join(PIECES[token] for token in shown).decode(errors="replace").removeprefix(" ")


def splits_a_character(tokens: Sequence[int]) -> bool:
    return any(not letter.isascii() and letter != BROKEN for letter in text_of(tokens))


def save_tokenizer(folder: Path) -> None:
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": SPECIAL[END_ID],
        "bos_token": SPECIAL[BEGIN_ID],
        "chat_template": CHAT_TEMPLATE,
        "clean_up_tokenization_spaces": False,
    }
    _tokenizer().save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def save_tokenizer_for_images(folder: Path, added: Sequence[str], chat_template: str) -> None:
    """With further tokens, and with no start token, which some image processors would add twice."""
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **dict.fromkeys(("eos_token", "pad_token"), SPECIAL[END_ID]),
        "chat_template": chat_template,
        "clean_up_tokenization_spaces": False,
    }
    tokenizer = _tokenizer()
    tokenizer.post_processor = None
    tokenizer.add_special_tokens(list(added))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def _tokenizer() -> Any:
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    vocabulary = {_spelling(piece): token for token, piece in enumerate(PIECES)}
    longer = [_spelling(piece) for piece in PIECES[len(SPECIAL) :] if len(piece) > 1]
    tokenizer = Tokenizer(models.BPE(vocabulary, [(name[:-1], name[-1]) for name in longer]))
    tokenizer.add_special_tokens(list(SPECIAL))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", left=1)])
    begin = SPECIAL[BEGIN_ID]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{begin} $A", special_tokens=[(begin, BEGIN_ID)]
    )
    return tokenizer


_UNPRINTABLE = [*range(33), *range(127, 161), 173]


def _spelling(piece: bytes) -> str:
    """A byte-level vocabulary writes the unprintable bytes as the characters from 256 up."""
    codes = (256 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte for byte in piece)
    return "".join(map(chr, codes))
