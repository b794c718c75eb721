"""What each call asked for, in one form for all runtimes, so that its answer can be judged."""

from collections.abc import Callable, Iterator
from typing import Any

from trtllm_gate.repro.calls import SEND, Call
from trtllm_gate.repro.script.steps import Data

_OTHER_NAMES = {
    **dict.fromkeys(("max_new_tokens", "max_completion_tokens"), "max_tokens"),
    **dict.fromkeys(("messages", "input_token_ids"), "prompt"),
    "random_seed": "seed",
    "min_length": "min_tokens",
    "num_return_sequences": "n",
    "stream": "streaming",
    "_bad_word_ids": "bad_words",
    "_stop_word_ids": "stop_words",
}
# With any of these, transformers alone cannot say which tokens are right.
_NOT_PLAIN = {
    *("lora_request", "lora_config", "prompt_tuning_config", "prompt_table", "guided_decoding"),
    *("encoder_input_features", "response_format", "tools", "use_beam_search", "chat_template"),
    *("truncate_prompt_tokens", "add_special_tokens", "chat_template_kwargs", "documents"),
}
FileOf = Callable[[Data], str]  # gives the file in which an array is saved


def requests_of(call: Call, file_of: FileOf) -> Iterator[tuple[str, Data]]:
    """Each request of the call, by its name."""
    arguments, keywords = call.entry.get("arguments", []), call.entry.get("keywords", {})
    method = call.function.rpartition(".")[2]
    if call.function == SEND:
        body = plain(arguments[2]) if arguments[2:] else None
        yield call.name, _request(body if isinstance(body, dict) else {}, samples=True)
    elif method == "generate_async":
        yield (
            call.name,
            _request(_flat([*arguments[1:], {"keywords": keywords}], file_of), arguments[0]),
        )
    elif method == "enqueue_requests":
        for at, request in enumerate(arguments[0]):
            prompt = next(iter(request.get("arguments", [])), None)
            yield f"{call.name}[{at}]", _request(_flat([request], file_of), prompt)
    elif method == "generate":
        for at, prompt in enumerate(arguments[0]):
            params = (
                arguments[1][at : at + 1]
                if arguments[1:] and isinstance(arguments[1], list)
                else arguments[1:]
            )
            yield (
                f"{call.name}[{at}]",
                _request(_flat([*params, {"keywords": keywords}], file_of), prompt),
            )
    elif method == "decode":
        for at in range(len(call.prompt_lengths)):
            yield f"{call.name}[{at}]", _request({})


def plain(data: Any) -> Any:
    """A value of the log, with its dictionaries as they were."""
    if isinstance(data, list):
        return list(map(plain, data))
    if isinstance(data, dict) and "dict" in data:
        return {key: plain(value) for key, value in data["dict"]}
    return float(data["float"]) if isinstance(data, dict) and "float" in data else data


def _flat(objects: list[Data], file_of: FileOf) -> Data:
    """The keywords of these objects, and of the configurations that they hold."""
    options: Data = {}
    for made in objects:
        for name, value in {**made.get("keywords", {}), **made.get("attributes", {})}.items():
            if isinstance(value, dict) and "new" in value:
                options |= {name: True, **_flat([value], file_of)}
            else:
                options[name] = (
                    file_of(value) if isinstance(value, dict) and "array" in value else plain(value)
                )
    return options


def _request(given: Data, prompt: Any = None, samples: bool = False) -> Data:
    """`samples` says whether the runtime does so when it is given no option for that."""
    request = {_OTHER_NAMES.get(name, name): it for name, it in given.items() if it is not None}
    prompt = request["prompt"] = request.get("prompt") if prompt is None else plain(prompt)
    is_random = samples or request.keys() & {"temperature", "top_k", "top_p"}
    if not is_random or request.get("temperature") == 0 or "use_beam_search" in request:
        request["top_k"] = 1
    for kind in ("bad", "stop"):
        singles = [[token] for token in request.get(f"{kind}_token_ids", [])]
        request[f"{kind}_words"] = request.get(f"{kind}_words", []) + singles
    stop = request.get("stop", [])
    request["stop"] = [it for it in (stop if isinstance(stop, list) else [stop]) if it]
    wanted = (request.get(name, False) for name in ("logprobs", "return_log_probs"))
    request["log_probs"] = any(it is not False for it in wanted)
    is_one = isinstance(prompt, str) or (
        isinstance(prompt, list) and prompt and _is_part(prompt[0])
    )
    is_beam = request.get("beam_width", 1) > 1
    has_unspelt_bans = request.get("bad") and "_bad_word_ids" not in given
    request["is_plain"] = bool(
        is_one and not (is_beam or has_unspelt_bans or _NOT_PLAIN & request.keys())
    )
    return request


def _is_part(first: Any) -> bool:
    """Whether a list that starts with this is one prompt: of tokens, or of a chat's messages."""
    return isinstance(first, int) or (isinstance(first, dict) and "role" in first)
