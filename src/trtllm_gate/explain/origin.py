"""The place in a release's source that raises an error's text."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from trtllm_gate.explain.first_error import TracebackFrame
from trtllm_gate.explain.lines import own_words
from trtllm_gate.explain.quoting import quoted
from trtllm_gate.util.release_files import Files, read_file

NATIVE_SUFFIXES = (".cpp", ".cc", ".h", ".hpp", ".cu", ".cuh")
_NATIVE_FOLDERS = ("cpp/tensorrt_llm", "cpp/include", "triton_backend/inflight_batcher_llm/src")
_LARGEST_SOURCE = 1 << 20  # larger files are compiled kernels, written out as arrays
_FILES_PARSED = 25
_MOST_PLACES = 3
_LONGEST_MESSAGE = 600
_SHORTEST_MATCH, _CONVINCING_MATCH = 10, 30  # characters, without white space

_NAMED_FILE = re.compile(r"\(\S*?([\w.-]+\.(?:cpp|cc|h|hpp|cu|cuh)):(\d{1,7})\)")
_BLANK = re.compile(r"\0|\{[^{}]*\}|%[-+ #0-9.*]*(?:hh?|ll?|z)?[a-zA-Z]")
_NATIVE_STRING = r'"((?:[^"\\\n]|\\.)*)"'
_NATIVE_TOKEN = re.compile(rf"//[^\n]*|/\*.*?\*/|'(?:[^'\\\n]|\\.)'|{_NATIVE_STRING}|[;{{}}]", re.S)
_NATIVE_RAISE = re.compile(r"\b\w*(?:CHECK|THROW|ERROR|ASSERT|throw|[eE]rr|[mM]sg)\w*")
_NATIVE_CONDITION = re.compile(r"(\w*CHECK\w*|check_cuda_error)\((.*)\)\s*$", re.S)


@dataclass(frozen=True)
class RaisingLine:
    file: str
    line: int
    code: str
    raises: bool = True  # if not, it is only the release's last step in the traceback


class _Statement(NamedTuple):
    line: int
    last_line: int
    template: str  # its text, with \0 or a format's own mark for each value


def with_native_files(python: Files, tree: Path) -> Files:
    """The Python package's files, and the C++ and CUDA files of the source tree around it."""
    walked = (step for folder in _NATIVE_FOLDERS for step in os.walk(tree / folder))
    paths = (Path(top, n) for top, _, names in walked for n in names if n.endswith(NATIVE_SUFFIXES))
    small = (path for path in paths if path.is_file() and path.stat().st_size <= _LARGEST_SOURCE)
    native = {path.relative_to(tree).as_posix() for path in small}
    return Files(
        python.names | native,
        lambda name: read_file(tree / name) if name in native else python.read(name),
    )


def find_origin(message: str, frame: TracebackFrame | None, source: Files) -> list[RaisingLine]:
    """Files that the log names are tried first, which spares a remote wheel most requests."""
    named = _NAMED_FILE.search(message)
    innermost = message.rpartition("Assertion failed:")[2]
    words = own_words(_NAMED_FILE.sub("", innermost))[:_LONGEST_MESSAGE]
    names = sorted(name for name in source.names if name.endswith((".py", *NATIVE_SUFFIXES)))
    if named:
        # Native code raised it, so the same words in Python would be a coincidence.
        native = [name for name in names if not name.endswith(".py")]
        likely = [name for name in native if name.endswith(f"/{named[1]}")]
        places = _raising(words, likely, source) or _raising(words, native, source)
        exact = [place for place in places if place.line == int(named[2])]
        places = exact or places
    else:
        likely = [name for name in names if frame and name == frame.file]
        places = _raising(words, likely, source) or _raising(words, names, source)
    if not places and frame and frame.file in source.names and frame.code:
        lines = enumerate(source.read(frame.file).decode(errors="replace").split("\n"), 1)
        same = (number for number, code in lines if code.strip() == frame.code)
        raises = frame.code.startswith(("assert ", "raise "))
        places = [RaisingLine(frame.file, number, frame.code, raises) for number in same]
    return [replace(place, code=quoted(place.code)) for place in places[:_MOST_PLACES]]


def _raising(message: str, names: list[str], source: Files) -> list[RaisingLine]:
    """The statements whose text accounts for most of the message."""
    bare = "".join(message.split())
    best, places = 1, list[RaisingLine]()
    for name in _most_alike(message, names, source):
        text = source.read(name).decode(errors="replace")
        statements = _python_statements(text) if name.endswith(".py") else _native_statements(text)
        for statement in statements:
            score = _score(statement.template, bare)
            if score > best:
                best, places = score, []
            if score == best:
                code = text.split("\n")[statement.line - 1 : statement.last_line]
                places.append(RaisingLine(name, statement.line, "\n".join(code)))
    return places


def _most_alike(message: str, names: list[str], source: Files) -> list[str]:
    """Parsing every file would take a minute, so only those with the message's phrases are."""
    phrases = {" ".join(pair).encode() for pair in pairwise(message.split())}
    phrases |= {word.encode() for word in re.findall(r"\w[\w.]{7,}", message)}
    shared = {}
    for name in names if phrases else ():
        data = source.read(name)
        shared[name] = sum(len(phrase) for phrase in phrases if phrase in data)
    return sorted(filter(shared.get, shared), key=lambda name: -shared[name])[:_FILES_PARSED]


def _score(template: str, message: str) -> int:
    """How many characters of the message the template's first line gives, or 0 if it misfits."""
    first_line = own_words(template).partition("\n")[0]
    fragments = ["".join(part.split()) for part in _BLANK.split(first_line)]
    matched = position = 0
    for fragment in fragments:
        at = message.find(fragment, position)
        if at >= 0:
            matched, position = matched + len(fragment), at + len(fragment)
    fits = matched >= max(_SHORTEST_MATCH, 0.7 * sum(map(len, fragments)))
    # A long value may dwarf a short template, but then the message at least begins like it.
    begins_alike = len(fragments) > 1 and fragments[0] and message.startswith(fragments[0])
    convincing = begins_alike or matched >= min(_CONVINCING_MATCH, 0.4 * len(message))
    return matched if fits and convincing else 0


def _python_statements(text: str) -> Iterator[_Statement]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about upstream's escape sequences
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and (message := _message_of(node)):
            yield _Statement(node.lineno, node.end_lineno or node.lineno, _template(message))


def _message_of(node: ast.stmt) -> ast.expr | None:
    if isinstance(node, ast.Raise):
        return node.exc
    if isinstance(node, ast.Assert):
        return node.msg
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        subject, value = node.value.func, node.value
        return value if re.search("error|critical|exception|fail", ast.unparse(subject)) else None
    if isinstance(node, ast.Assign) and re.search("msg|message|err", ast.unparse(node.targets[0])):
        return node.value
    return None


def _template(node: ast.AST) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call | ast.Attribute | ast.keyword):
        parts = "".join(map(_template, ast.iter_child_nodes(node)))
        return parts.lstrip("\0") if isinstance(node, ast.Call) and parts.strip("\0") else parts
    return "\0"


def _native_statements(text: str) -> Iterator[_Statement]:
    """Macros hide most of these from a C++ parser, so the text is cut at semicolons and braces."""
    start, line, counted = 0, 1, 0
    strings: list[re.Match[str]] = []
    for token in _NATIVE_TOKEN.finditer(text):
        if token[1] is not None:
            strings.append(token)
        elif token[0] in ";{}":
            if raising := _NATIVE_RAISE.search(text, start, token.start()):
                line += text.count("\n", counted, raising.start())
                counted = raising.start()
                last_line = line + text.count("\n", counted, token.start())
                # A check without a message prints its own condition.
                condition = _NATIVE_CONDITION.match(text, raising.start(), token.start())
                if strings:
                    yield _Statement(line, last_line, _joined(strings))
                elif condition:
                    is_cuda = "CUDA" in condition[1].upper()
                    lead = "CUDA runtime error in " if is_cuda else ""
                    yield _Statement(line, last_line, lead + " ".join(condition[2].split()))
            start, strings = token.end(), []
        elif token[0].startswith("/") and not text[start : token.start()].strip():
            start = token.end()  # a comment above the statement


def _joined(strings: list[re.Match[str]]) -> str:
    template = strings[0][1]
    for before, string in pairwise(strings):
        between = string.string[before.end() : string.start()]
        template += f"\0{string[1]}" if between.strip() else string[1]
    return template.replace("\\n", "\n").replace('\\"', '"')
