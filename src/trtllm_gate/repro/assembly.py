"""Joining the test's calls and the helpers that they need into one file."""

import ast
import re
from pathlib import Path

_SCRIPT = Path(__file__).with_name("script")
# Each of these is included only if the calls use it.
_BY_USE = {
    "llm": r"\b(follow_result|note_results)\(",
    "engines": r"\b(build|enqueue|note_rows)\(",
    "server": r"\bServer\(",
}
_FOR_VALUES = ("reference", "promises", "values")
_DOCSTRING = '''"""Repeats the calls of a test that failed, and says whether they still go wrong.

    python repro.py

It exits with 1 while the bug is there, 0 when it is gone, and 3 if it cannot tell. issue.md has
the details, and failure.json what the failing run got. Only `calls` is particular to this bug.
"""'''


def script_text(calls: str, judges_values: bool) -> str:
    used = [name for name, pattern in _BY_USE.items() if re.search(pattern, calls)]
    imports: dict[str, set[str]] = {}
    names = ["steps", *used, "watch", *(_FOR_VALUES if judges_values else ()), "judge"]
    bodies = [_body(name, imports) for name in names]
    head = [f"import {name}" for name, members in sorted(imports.items()) if not members]
    head += [
        f"from {name} import {', '.join(sorted(it))}" for name, it in sorted(imports.items()) if it
    ]
    end = f'if __name__ == "__main__":\n    main(calls{", wrong_values" * judges_values})'
    return "\n\n\n".join([f"{_DOCSTRING}\n\n" + "\n".join(head), calls, *bodies, end]) + "\n"


def _body(name: str, imports: dict[str, set[str]]) -> str:
    """A module under its docstring as a heading. Its imports from elsewhere go to `imports`."""
    source = (_SCRIPT / f"{name}.py").read_text(encoding="utf-8")
    module, end = ast.parse(source), 0
    for node in module.body:
        if isinstance(node, ast.Import):
            imports |= {alias.name: set() for alias in node.names}
        elif not isinstance(node, ast.ImportFrom):
            continue
        elif node.module and not node.module.startswith("trtllm_gate"):
            imports.setdefault(node.module, set()).update(alias.name for alias in node.names)
        end = node.end_lineno or end
    return f"# {ast.get_docstring(module)}\n\n" + "\n".join(source.split("\n")[end:]).strip()
