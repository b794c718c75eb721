"""Files that hold shell or Python inside another format. Every line keeps its number."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator

from trtllm_gate.preflight.scan.commands import ENTRYPOINT

Block = tuple[str, int, str]  # a file name that tells its language, its first line, and its code

_FENCE = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,})[ \t]*\{?(\w*)[^`\n]*\n(.*?)(?:^[ \t]*\1|\Z)")
_FENCED = {"python": ".py", "python3": ".py", "py": ".py", "yaml": ".yaml", "yml": ".yaml"}
_MAGIC = re.compile(r"^([ \t]*)(?:\w+ *= *)?(?:!(?!=)|%(?=[a-z]))((?:.*\\\n)*.*)", re.MULTILINE)
_MAKE_LINE = re.compile(r"^define (?s:.*?)^endef|^(?:.*\\\n)*.*", re.MULTILINE)
_MAKE_VARIABLE = re.compile(r"(?s) *(?:export |define )?(\w+) *(?:[:?]*(\+?)=|(?=\n))(.*)")
_MAKE_BRANCHES = {r" *ifn?(eq|def)\b": "if true; then :", r" *else\b": "", r" *endif\b": "fi"}
_INSTRUCTION = re.compile(r"\s*(?:ONBUILD\s+)?([A-Za-z]+)(?:\s+|$)(.*)", re.DOTALL | re.IGNORECASE)
_HEREDOC = re.compile(r"""<<-?["']?([A-Za-z_]\w*)["']?""")
_RUNS = {"RUN", "CMD", "ENTRYPOINT"}
# What a container runs is known only at the end of its stage.
_PROGRAM = '"${ENTRYPOINT[@]:-}"'
_END_OF_STAGE = f'{ENTRYPOINT} {_PROGRAM}; {_PROGRAM} "${{CMD[@]:-}}"; ENTRYPOINT=(); CMD=()'


def markdown(source: str) -> Iterator[Block]:
    """Shell loses its prompts, and each `<placeholder>` becomes an unknown value."""
    for match in _FENCE.finditer(source):
        code, suffix = textwrap.dedent(match[3]), _FENCED.get(match[2].lower(), ".sh")
        if suffix == ".sh" or (suffix == ".py" and re.search(r"^trtllm-", code, re.MULTILINE)):
            code = re.sub(r"^[ \t]*\$ ", "", code, flags=re.MULTILINE)
            code, suffix = re.sub(r"(?<!<)<[\w/][^<>\n]*>", "${PLACEHOLDER}", code), ".sh"
        yield f"block{suffix}", source.count("\n", 0, match.start(3)) + 1, code


def notebook(source: str) -> Iterator[Block]:
    starts = re.finditer(r'(?<!\\)"source"\s*:\s*(\[?\s*)', source)
    decode = json.JSONDecoder().raw_decode
    for cell in json.loads(source)["cells"]:
        start = next(it for it in starts if decode(source, it.start(1))[0] == cell["source"])
        line, code = source.count("\n", 0, start.end()) + 1, "".join(cell["source"])
        if cell["cell_type"] != "code":
            continue
        if magic := re.match(r"%%(?:writefile +(?:-a +)?(\S+)|bash|sh|script).*", code):
            yield magic[1] or "cell.sh", line, code[magic.end() :]
        else:
            yield "cell.py", line, _MAGIC.sub(_as_call, re.sub(r"\A%%.*", "", code))


def _as_call(magic: re.Match[str]) -> str:
    """As in IPython, `!command {name}` is a call with the variable filled in."""
    command = re.sub(r"(\{\w+\})|[{}]", lambda m: m[1] or m[0] * 2, magic[2])
    return f"{magic[1]}system(rf'''{command} ''')"


def makefile(source: str) -> Iterator[Block]:
    """The variables first, since a recipe may use one that is set further down."""
    source = re.sub(r"(?<!\$)\$\((\w+)\)", r"${\1}", source)
    source = re.sub(r"\$(\$)|\$[@<^*]", lambda match: match[1] or "${TARGET}", source)
    variables, recipes = [], []
    for line in _MAKE_LINE.findall(source):
        variable = recipe = "\n" * line.count("\n")
        if branch := next((it for it in _MAKE_BRANCHES if re.match(it, line)), None):
            variable = _MAKE_BRANCHES[branch] + variable
        elif match := _MAKE_VARIABLE.fullmatch(line):
            value = re.sub(r'(?m)"|#.*|^endef', "", match[3]).strip(" \t")
            variable = f'{match[1]}+=" {value}"' if match[2] else f'{match[1]}="{value}"'
        elif line[:1].isspace():
            recipe = line.lstrip(" \t@+-")
        elif one_line_rule := re.match(r"(?s)[^#;\n]*:[^#;\n]*;(.*)", line):
            recipe = one_line_rule[1]
        variables.append(variable)
        recipes.append(recipe)
    yield "variables.sh", 1, "\n".join(variables)
    yield "recipes.sh", 1, "\n".join(recipes)


def service(source: str) -> Iterator[Block]:
    """A unit of systemd, or a program of supervisord."""
    source = re.sub(r"(?m)^(Exec\w+|command) *= *[-@+!]*|^[\[;].*", "", source)
    yield "service.sh", 1, re.sub(r'(?m)^Environment=("?)(\w+=)', r"\2\1", source)


def dockerfile(source: str) -> Iterator[Block]:
    if re.match(r"#\s*escape\s*=\s*`", source):
        source = re.sub(r"`[ \t]*$", r"\\", source, flags=re.MULTILINE)
    lines, script = source.split("\n")[::-1], []
    while lines:
        instruction = _take_instruction(lines)
        heredoc = _HEREDOC.search(instruction) if not instruction.lstrip().startswith("#") else None
        translated = _translate(instruction)
        is_script = heredoc and re.fullmatch(r"\s*((ba)?sh[\s\w-]*)?", _HEREDOC.sub("", translated))
        script.append("\n" * instruction.count("\n") if is_script else translated)
        script += _take_heredoc(lines, heredoc[1], keep_end=not is_script) if heredoc else []
    yield "script.sh", 1, "\n".join([*script, _END_OF_STAGE])


def _take_instruction(lines: list[str]) -> str:
    """Docker drops comments and blank lines inside a continued instruction."""
    taken = [lines.pop()]
    while lines and taken[-1].rstrip().endswith("\\") and not taken[0].lstrip().startswith("#"):
        line = lines.pop()
        taken.append(line if line.strip() and not line.lstrip().startswith("#") else " \\")
    return "\n".join(taken)


def _take_heredoc(lines: list[str], end: str, keep_end: bool) -> list[str]:
    body = []
    while lines and (line := lines.pop()).strip() != end:
        body.append(line)
    return [*body, end if keep_end else ""]


def _translate(instruction: str) -> str:
    match = _INSTRUCTION.fullmatch(instruction)
    keyword, rest = (match[1].upper(), match[2]) if match else ("", "")
    if keyword == "FROM":
        return _END_OF_STAGE + "\n" * instruction.count("\n")
    if keyword in _RUNS and (words := _exec_form(rest)):
        return words if keyword == "RUN" else f"{keyword}=({words})"
    if keyword in _RUNS:
        return re.sub(r"\A(?:--\S+|\s|\\\n)+", lambda flags: "\n" * flags[0].count("\n"), rest)
    if keyword in ("ENV", "ARG"):
        old_form = re.fullmatch(r"(\w+)[ \t]+(.*)", rest, re.DOTALL) if keyword == "ENV" else None
        return f'{old_form[1]}="{old_form[2].strip(chr(34))}"' if old_form else f"export {rest}"
    return "\n" * instruction.count("\n")


def _exec_form(rest: str) -> str | None:
    try:
        json.loads(rest.replace("\\\n", ""))
        tokens = re.findall(r'"(?:[^"\\]|\\.)*"|\\\n', rest)
        return " ".join(t if t == "\\\n" else shlex.quote(json.loads(t)) for t in tokens)
    except (ValueError, RecursionError):
        return None


READERS = {read.__name__: read for read in (markdown, notebook, makefile, service, dockerfile)}
