"""A tiny Llama that recites scripts, with its tokenizer. A random model never calls a tool.

Every place in every script is a token of its own, and the weights make each token's successor the
only likely one. The last word of the prompt is a cue, which chooses the script. To the runtime it
is an ordinary model, so no guide or bias is needed, and any sampler gives the same text.
"""

import json
from pathlib import Path

import numpy as np

from trtllm_gate.testkit.models.llama import END_ID, Llama, tiny_llama
from trtllm_gate.testkit.models.scripts import scripts
from trtllm_gate.testkit.models.weights import Draw, as_float16

END, UNKNOWN = "</s>", "<unk>"
PLACE = "\N{SECTION SIGN}"  # a token is spelt as its text, this sign, and its number
BEST_LOGIT = 60  # no other token gets a third of it
CHAT_TEMPLATE = (
    "{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}"
    "{% for message in messages %}{{ message.role }} {{ message.content }} {% endfor %}"
)


class ScriptedLlama(Llama):
    def save_pretrained(self, folder: Path) -> None:
        super().save_pretrained(folder)
        _save_tokenizer(folder)


def scripted_llama() -> Llama:
    """Its layers add nothing, so the logits depend on the latest token alone."""
    spellings, successors = _tokens()
    plain = tiny_llama()
    codes = np.sign(Draw(3).normalish(len(spellings), plain.hidden_size))
    weights = dict(plain.weights) | {
        "model.embed_tokens.weight": codes[successors],
        "model.norm.weight": np.ones(plain.hidden_size),
        "lm_head.weight": codes * (BEST_LOGIT / plain.hidden_size),
    }
    for name in weights:
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            weights[name] = np.zeros_like(weights[name])
    config = plain.config | {"vocab_size": len(spellings)}
    return ScriptedLlama("scripted-llama", config, as_float16(weights))


def _save_tokenizer(folder: Path) -> None:
    """It reads a token for each word, and knows no words but the cues."""
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

    vocabulary = {spelling: token for token, spelling in enumerate(_tokens()[0])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    tokenizer.add_special_tokens([END, UNKNOWN])
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    without_number = decoders.Replace(Regex(rf"{PLACE}\d+"), "")
    tokenizer.decoder = decoders.Sequence([without_number, decoders.Fuse()])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": END,
        "unk_token": UNKNOWN,
        "chat_template": CHAT_TEMPLATE,
        "clean_up_tokenization_spaces": False,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def _tokens() -> tuple[list[str], list[int]]:
    """Each token's spelling, and the token that follows it."""
    spellings, successors = [END, UNKNOWN], [END_ID, END_ID]
    for cue, pieces in scripts().items():
        first = len(spellings) + 1
        spellings += [cue, *(f"{text}{PLACE}{at}" for at, text in enumerate(pieces, first))]
        successors += [*range(first, len(spellings)), END_ID]
    while len(spellings) % 64:  # the sizes of published vocabularies are such multiples
        spellings.append(f"{PLACE}{len(spellings)}")
        successors.append(END_ID)
    return spellings, successors
