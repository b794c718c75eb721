"""Which Python files can reach TensorRT-LLM. In a large repository few can, and parsing is slow."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from os.path import abspath, split

_IMPORT = re.compile(r"import[ \t]+(\([^)]*\)|(?:.*\\\n)*.*)")
_FROM = re.compile(r"from[ \t]+(\.*)([\w.]*)[ \t\\\n]+import")
_FIXTURE = re.compile(r"""fixture\b(?:[^@]{0,200}?name=["'](\w+))?[^@]{0,400}?\bdef (\w+)""")
_WORD = re.compile(r"\w+")


def reaching(sources: Mapping[str, str], direct: set[str]) -> set[str]:
    """The files in `direct`, those that import one or use its fixtures, and so on.

    It goes by names alone, so it may take in a file too many, but leaves none out.
    """
    importers = defaultdict(list)
    for file, text in sources.items():
        for name in set(_imported_names(file, text)):
            importers[name].append(file)
    tests = {
        file: text for file, text in sources.items() if "def test" in text or "fixture" in text
    }
    found, new = set(), direct
    while new:
        found |= new
        fixtures = {name for file in new for it in _FIXTURE.findall(sources[file]) for name in it}
        new = {other for file in new for name in _names(file) for other in importers.pop(name, ())}
        if fixtures := fixtures - {""}:
            is_used = re.compile("|".join(fixtures)).search
            new |= {file for file, text in tests.items() if is_used(text)}
        new -= found
    return found


def _names(file: str) -> list[str]:
    """The file's own name and its package's, since `import package` can lead to it too."""
    folder, name = split(abspath(file))  # noqa: PTH100 (pathlib is several times slower)
    return [name.removesuffix(".py"), split(folder)[1]]


def _imported_names(file: str, text: str) -> Iterator[str]:
    for names in _IMPORT.findall(text):
        yield from _WORD.findall(names)
    for dots, module in _FROM.findall(text):
        yield from module.split(".") if module else _names(file + "/.." * (len(dots) - 1))[1:]
