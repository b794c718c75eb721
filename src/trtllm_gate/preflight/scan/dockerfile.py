"""A Dockerfile as the shell script that it runs, line for line."""

import json
import re
import shlex

_INSTRUCTION = re.compile(r"\s*(?:ONBUILD\s+)?([A-Za-z]+)(?:\s+|$)(.*)", re.DOTALL | re.IGNORECASE)
_HEREDOC = re.compile(r"""<<-?["']?([A-Za-z_]\w*)["']?""")
_RUNS = {"RUN", "CMD", "ENTRYPOINT"}


def as_shell(source: str) -> str:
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
    return "\n".join(script)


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
    if keyword in _RUNS:
        return _exec_form(rest) or re.sub(r"\A(?:--\S+|\s|\\\n)+", _only_line_breaks, rest)
    if keyword in ("ENV", "ARG"):
        old_form = re.fullmatch(r"(\w+)[ \t]+(.*)", rest, re.DOTALL) if keyword == "ENV" else None
        return f'{old_form[1]}="{old_form[2].strip(chr(34))}"' if old_form else f"export {rest}"
    return "\n" * instruction.count("\n")


def _only_line_breaks(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _exec_form(rest: str) -> str | None:
    try:
        json.loads(rest.replace("\\\n", ""))
        tokens = re.findall(r'"(?:[^"\\]|\\.)*"|\\\n', rest)
        return " ".join(t if t == "\\\n" else shlex.quote(json.loads(t)) for t in tokens)
    except (ValueError, RecursionError):
        return None
