"""issue.md: the text of a report to TensorRT-LLM's maintainers."""

import re
import shlex
from collections.abc import Iterator

from trtllm_gate import __version__
from trtllm_gate.records.run import REAL, SOURCE, Attempt, Issue, Run
from trtllm_gate.repro.folder import Reproduction
from trtllm_gate.repro.script.steps import Data

_MOST_LINES = 60
_REPORT = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+/(issues|pull|discussions)/\d+")
_WHERE = {
    SOURCE: "**This was not seen on a GPU.** The release's own Python ran on a CPU, over"
    " trtllm-gate's stand-ins for its C++, its kernels and TensorRT. Please confirm it with the"
    " script on a real installation.",
}
_SIMULATED = (
    "**This was seen on trtllm-gate's simulator, and says nothing about TensorRT-LLM.** Do not"
    " report it unless the script fails on a real installation."
)


def issue_text(run: Run, test: str, attempt: Attempt, setup: Data, made: Reproduction) -> str:
    known = next((it for it in run.known_issues if it.id == attempt.known_issue), None)
    title = known.feature if known else test.rpartition("::")[2]
    paragraphs = [
        f"# {_plain(title)} ({_plain(attempt.signature)})",
        *([_WHERE.get(run.kind, _SIMULATED)] if run.kind != REAL else []),
        *_earlier_reports(known),
        "## System",
        _fenced("\n".join(_system(run, attempt, setup))),
        "## What goes wrong",
        f"The test {_inline(test)} of trtllm-gate {__version__} fails with:",
        _fenced(attempt.message),
        "## To reproduce it",
        *_steps(made, setup),
    ]
    return "\n\n".join(paragraphs) + "\n"


def limits(made: Reproduction) -> Iterator[str]:
    """What stands between this script and a verdict."""
    if made.failure["obstacle"]:
        yield made.failure["obstacle"]
    if not made.can_judge:
        yield (
            "This failure is not in the answers themselves, so the script can only send the calls"
            " and print what comes. It exits with 3."
        )
    if made.missing:
        paths = ", ".join(map(_inline, made.missing))
        yield f"The run folder does not hold {paths}. Put the right paths into `calls` in repro.py."


def _earlier_reports(known: Issue | None) -> Iterator[str]:
    if known is None:
        return
    if _REPORT.fullmatch(known.link.partition("#")[0]):
        yield f"This looks like an existing report, <{known.link}>. Add to that one if it fits."
    elif re.fullmatch(r"https://[^\s<>]+", known.link):
        yield f"We know of no report of it. The cause seems to be in <{known.link}>."
    if _REPORT.fullmatch(known.fix):
        yield f"<{known.fix}> is meant to fix it."


def _system(run: Run, attempt: Attempt, setup: Data) -> Iterator[str]:
    if runtime := run.runtime:
        yield f"TensorRT-LLM: {runtime.version}"
        yield f"GPU: {runtime.gpu if run.kind == REAL else 'none'}"
        yield from (f"{name}: {version}" for name, version in runtime.versions.items())
    yield from (f"{name}: {value}" for name, value in attempt.details.items())
    if model := setup.get("model", {}).get("name"):
        yield f"model: {model} {setup.get('quantization', '')}".rstrip()


def _steps(made: Reproduction, setup: Data) -> Iterator[str]:
    yield "Attach this folder. With TensorRT-LLM installed, run:"
    yield _fenced("python repro.py", "sh")
    yield (
        "It prints what was expected and what came. It exits with 1 while the bug is there, and"
        " with 0 when it is gone."
    )
    yield from limits(made)
    if made.builds:
        yield "It first builds from the checkpoints in the folder:"
        folders = "trtllm-build --checkpoint_dir checkpoints/{0} --output_dir engine/{0} "
        yield _fenced(
            "\n".join(folders.format(part) + shlex.join(it) for part, it in made.builds.items()),
            "sh",
        )
    lines = made.calls.split("\n")
    more = [f"    # ... and {len(lines) - _MOST_LINES} more lines"] if lines[_MOST_LINES:] else []
    yield "These are its calls:"
    yield _fenced("\n".join([*lines[:_MOST_LINES], *more]), "python")


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([2, *map(len, re.findall(r"`+", text))]) + "`"
    return f"{fence}{language}\n{text}\n{fence}"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>&#])", r"\\\1", " ".join(text.split()))


def _inline(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
