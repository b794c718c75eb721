"""The configurations of Triton's models, and the lines that fill their templates."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trtllm_gate.preflight.scan.discovery import read_text
from trtllm_gate.preflight.scan.uses import CommandUse, Place, TritonUse, Word

_PARAMETER = re.compile(r"""\bkey\s*:\s*["'](\w+)["']\s*,?\s*value\s*:?\s*\{\s*string_value""")


def parameters(source: str, start: Place) -> tuple[Word, ...]:
    source = re.sub(r"#.*", "", source)
    lines = ((m[1], source.count("\n", 0, m.start())) for m in _PARAMETER.finditer(source))
    return tuple(Word(name, start.down(line)) for name, line in lines)


def read_config(name: str, source: str, start: Place) -> Iterator[TritonUse]:
    if "gpt_model_path" in source:  # people rename this model
        name = "tensorrt_llm/config.pbtxt"
    if re.search(r"tensorrt_?llm|gpt_model_path|tokenizer_dir", source):
        yield TritonUse(Word(name, start), parameters(source, start))


def filled(commands: list[CommandUse], configs: list[Path]) -> Iterator[TritonUse]:
    """A script may fill one file in several steps. A template of the user's own is left out."""
    steps: dict[tuple[str, str], list[Word]] = defaultdict(list)
    for use in commands:
        match [word for word in use.arguments if not word.text.startswith("-")]:
            case [path, pairs, *_] if not _is_own(path, configs):
                names = (pair.partition(":")[0] for pair in re.split(r"(?<!\\),", pairs.text))
                steps[path.place.file, path.text] += [replace(pairs, text=name) for name in names]
    for (_, file), words in steps.items():
        yield TritonUse(Word(file, words[0].place), tuple(words), fills=True)


def _is_own(path: Word, configs: list[Path]) -> bool:
    """Whether a template for a model of this name lies in the script's folder or below it."""
    home, model = Path(path.place.file).parent, Path(path.text).parent.name
    near = [config for depth in ("*", "*/*") for config in home.glob(f"{depth}/config.pbtxt")]
    own = (it for it in (*near, *configs) if it.parent.name == model and it.is_file())
    return any("${triton_max_batch_size}" in read_text(config) for config in own)
