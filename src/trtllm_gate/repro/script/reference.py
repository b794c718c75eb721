"""What a request allows, worked out with transformers in float32 on the CPU."""

import math
from collections import Counter
from functools import cache
from typing import Any

from trtllm_gate.repro.script.steps import HERE, Data, array

_TOP_P_SLACK = 0.05


@cache
def _model(folder: str) -> Any:
    from transformers import AutoModelForCausalLM

    model: Any = AutoModelForCausalLM.from_pretrained(HERE / folder)
    return model.float()


@cache
def _tokenizer(folder: str) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(HERE / folder)


class Reference:
    """For one request. A token is allowed if its logit is within `tolerance` of one that is."""

    def __init__(self, request: Data, folder: str, tolerance: float) -> None:
        self.request, self.folder, self.tolerance = request, folder, tolerance
        self.prompt: list[int] = self._encoded(request["prompt"])
        ends = request.get("end_id", _model(folder).generation_config.eos_token_id)
        ends = [] if request.get("ignore_eos") or ends is None else ends
        self.end_ids: list[int] = ends if isinstance(ends, list) else [ends]

    def logits(self, tokens: list[int]) -> Any:
        """A row for each of `tokens`, and one for the token after them."""
        import torch

        with torch.no_grad():
            rows = _model(self.folder)(torch.tensor([self.prompt + tokens])).logits[0]
        return rows[len(self.prompt) - 1 :].double()

    def allowed(self, tokens: list[int]) -> list[list[int]]:
        """At each position, and after the last: the tokens that may come there, the best first."""
        return [self._allowed(tokens[:at], row) for at, row in enumerate(self.logits(tokens))]

    def certain_tokens(self, greedy: bool = False) -> list[int]:
        """The start of the output, for as long as only one token is allowed."""
        options = self.request | {"top_k": 1} if greedy else self.request
        own, tokens = Reference(options, self.folder, self.tolerance), list[int]()
        while len(tokens) < min(self.request.get("max_tokens") or 32, 64):
            allowed = own._allowed(tokens, own.logits(tokens)[-1])
            if allowed[1:] or allowed[0] in self.end_ids + self.request.get("stop_token_ids", []):
                break
            tokens += allowed
        return tokens

    def text_of(self, tokens: list[int]) -> str:
        """Without a last character that is not complete yet."""
        text: str = _tokenizer(self.folder).decode(tokens, skip_special_tokens=True)
        return text.rstrip("\ufffd")

    def _encoded(self, prompt: Any) -> list[int]:
        if isinstance(prompt, str):
            return list(_tokenizer(self.folder).encode(prompt))
        if isinstance(prompt[0], dict):
            tokenizer = _tokenizer(self.folder)
            text = tokenizer.apply_chat_template(prompt, tokenize=False, add_generation_prompt=True)
            return list(tokenizer.encode(text, add_special_tokens=False))
        return list(prompt)

    def _allowed(self, before: list[int], row: Any) -> list[int]:
        options, row = self.request, self._adjusted(before, row.clone())
        ranked, order = row.sort(descending=True)
        temperature = options.get("temperature") or 1
        chances = (ranked / temperature).softmax(0)
        rounding = math.exp(-self.tolerance / temperature)  # it can lift a token over min_p
        chances[chances < chances[0] * options.get("min_p", 0) * rounding] = 0
        chances[options.get("top_k") or len(row) :] = 0
        mass_before = (chances.cumsum(0) - chances) / chances.sum()
        chances[mass_before > (options.get("top_p") or 1) + _TOP_P_SLACK] = 0
        lowest = ranked[chances > 0].min()
        return list(order[ranked >= lowest - self.tolerance].tolist())

    def _adjusted(self, before: list[int], row: Any) -> Any:
        """The logits after the bias, the penalties and the bans. The prompt counts as history."""
        options, history = self.request, self.prompt + before
        if bias := options.get("embedding_bias"):
            row += array(bias, "float64", "cpu").flatten()
        for token, value in options.get("logit_bias", {}).items():
            row[int(token)] += value
        factor = options.get("repetition_penalty", 1)
        for token in set(history):
            row[token] *= factor if row[token] < 0 else 1 / factor
        ignored = min(options.get("prompt_ignore_length", 0), len(self.prompt))
        for token, count in Counter(history[ignored:]).items():
            row[token] -= options.get("presence_penalty", 0)
            row[token] -= options.get("frequency_penalty", 0) * count
        words = list(options.get("bad_words", []))
        if size := options.get("no_repeat_ngram_size"):
            words += [history[at : at + size] for at in range(len(history) - size + 1)]
        if len(before) < options.get("min_tokens", 0):
            words += [[token] for token in self.end_ids]
        for word in words:
            if history[len(history) - len(word) + 1 :] == word[:-1]:
                row[word[-1]] = -float("inf")
        return row
