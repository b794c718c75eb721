"""The YAML that `trtllm-serve` and `trtllm-bench` take, and where a command finds it."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from os.path import normpath
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from trtllm_gate.preflight.scan import uses
from trtllm_gate.preflight.scan.discovery import read_text
from trtllm_gate.preflight.scan.uses import HOLE, Keyword, Place, Word
from trtllm_gate.util.errors import InputError

Document = tuple[str, str, Place]  # its name, its text and where that starts
ERRORS = (yaml.YAMLError, OSError, RecursionError, InputError)
# Keys that only TensorRT-LLM's options have.
EVIDENT = re.compile(
    r"\b((kv_cache|cuda_graph|moe|cache_transceiver|pytorch_backend|speculative)_config"
    r"|enable_(attention_dp|\w+_sampler)|\w+_overlap_scheduler|print_iter_log"
    r"|allreduce_strategy|stream_interval)\W?:"
)
# One of these is in each such key. Looking for them first is many times faster than the pattern.
_SIGNS = ("_config", "enable_", "_scheduler", "_iter_log", "_strategy", "_interval")
_STEERING_LINE = r"^ *\{\{(-| *(?! *\.)).*\}\} *$"
_STEERING_PART = r"\{%.*?%\}|\{\{-? *(if|else|end|range|with)\b.*?\}\}"
_FLAGS = ("--extra_llm_api_options", "--config")


def is_evident(source: str) -> bool:
    """Whether `source` has a key that only TensorRT-LLM's options have."""
    return any(sign in source for sign in _SIGNS) and bool(EVIDENT.search(source))


def without_templates(source: str) -> str:
    """`{{ .Values.a.b }}` becomes `$Values_a_b`, and a line that only steers the template goes."""
    source = re.sub(r"(?s)\{\{-? */\*.*?\}\}", lambda match: "\n" * match[0].count("\n"), source)
    source = re.sub(rf"(?m){_STEERING_LINE}|{_STEERING_PART}", "", source)
    return re.sub(r"\$?\{\{(.*?)\}\}", _variable, source)


def _variable(template: re.Match[str]) -> str:
    name = re.search(r"Values[\w.]+|(?<=env\.)\w+|\w+(?= *$)", template[1])
    return "$" + (name[0].replace(".", "_") if name else "TEMPLATE")


def items(node: Node) -> list[Node]:
    return node.value if isinstance(node, SequenceNode) else [node]


@lru_cache  # aliases can repeat a node without end
def entries(node: Node | None) -> list[tuple[Node, Node]]:
    """Those of a mapping, with the ones that `<<` merges into it."""
    pairs = node.value if isinstance(node, MappingNode) else []
    own = [(key, value) for key, value in pairs if isinstance(key, ScalarNode)]
    bases = [base for key, value in own if key.value == "<<" for base in items(value)]
    merged = {key.value: (key, value) for base in bases[::-1] for key, value in entries(base)}
    names = {key.value for key, _ in own}
    return [p for p in own if p[0].value != "<<"] + [merged[n] for n in merged if n not in names]


@lru_cache
def settings(node: Node, start: Place) -> tuple[Keyword, ...]:
    found = []
    for key, value in entries(node):
        is_literal = value.tag.endswith((":str", ":bool")) and not {"$", HOLE} & set(value.value)
        place = start.down(key.start_mark.line)
        text = str(value.value) if is_literal else None
        scalar = str(value.value or "null") if isinstance(value, ScalarNode) else ""
        found.append(Keyword(key.value, place, text, nested=settings(value, start), scalar=scalar))
    return tuple(found)


def settings_in(source: str, start: Place) -> tuple[Keyword, ...] | None:
    """None if the text is no mapping."""
    root = yaml.compose(without_templates(textwrap.dedent(source)), yaml.SafeLoader)
    return settings(root, start) if isinstance(root, MappingNode) else None


def with_options(use: uses.CommandUse, documents: list[Document]) -> Iterator[uses.Use]:
    """The command with its YAML, or with a note on why that could not be read."""
    words = [replace(w, text=part) for w in use.arguments for part in w.text.split("=", 1)]
    named = [value for flag, value in pairwise(words) if flag.text in _FLAGS]
    for path in named[-1:]:
        try:
            _, source, start = _find(replace(path, place=use.command.place), documents)
            if (found := settings_in(source, start)) is None:
                raise InputError("they are empty, templated or not a YAML mapping")
            use = replace(use, options=found)
        except ERRORS as error:
            note = uses.Unresolved if HOLE in Path(path.text).name else uses.Unread
            reason = f"the options could not be read: {' '.join(str(error).split())}"
            yield note(path.place, path.text.replace(HOLE, "$"), reason)
    yield with_overrides(use)


def with_overrides(use: uses.CommandUse) -> uses.CommandUse:
    return replace(use, options=(*use.options, *_overrides(use.arguments)))


def _overrides(arguments: tuple[Word, ...]) -> Iterator[Keyword]:
    """The options that are given as `--set kv_cache_config.dtype=fp8`."""
    for flag, word in pairwise(arguments):
        path, _, text = word.text.partition("=")
        if flag.text == "--set" and HOLE not in path:
            *outer, name = path.split(".")
            option = Keyword(name, word.place, None if HOLE in text else text)
            for name in reversed(outer):
                option = Keyword(name, word.place, nested=(option,))
            yield option


def _find(path: Word, documents: list[Document]) -> Document:
    """A path is often one inside a container, so its leading folders may be dropped."""
    wanted, here = Path(path.text), path.place
    named = [document for document in documents if Path(document[0]).name == wanted.name]
    if own := [it for it in named if it[2].file == here.file]:
        return max(own, key=lambda it: (it[2] <= here, it[0] == path.text, it[2]))
    mounts = re.findall(r"(\.[\w./-]*):(/[\w./-]+)", read_text(Path(here.file)))
    mounted = [Path(a, wanted.relative_to(b)) for a, b in mounts if wanted.is_relative_to(b)]
    tails = [Path(*wanted.parts[n:]) for n in range(len(wanted.parts))]
    folders = list(Path(here.file).parents)
    for tail in mounted + tails:
        for folder in folders if tail != Path(wanted.name) else folders[:1]:
            if Path(file := normpath(folder / tail)).is_file():
                return file, read_text(Path(file)), Place(file, 1)
    if not named:
        raise InputError("no such file among those scanned")
    return max(named, key=lambda it: sum(map(Path(it[2].file).is_relative_to, folders)))
