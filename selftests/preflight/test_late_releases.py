"""The ways in which releases after 1.3.0rc3 declare their names, flags and options."""

import textwrap

import pytest
from preflight import releases

TYPED = """
    from typing import TYPE_CHECKING
    if TYPE_CHECKING:
        from .llmapi import LLM
"""
LAZY_EXPORTS = {
    "typed": TYPED + "    def __getattr__(name): return load(name)",
    "pairs": """
        TABLE = {"LLM": ("tensorrt_llm.llmapi", "LLM"), "rt": ("tensorrt_llm.runtime", None)}
        def __getattr__(name): return load(*TABLE[name])
    """,
    "typed-but-not-served": TYPED
    + """\
        from .builder import BuildConfig
    TABLE = {"LLM": ("tensorrt_llm.llmapi", "LLM")}
    def __getattr__(name): return load(*TABLE[name])
    """,
    "modules": 'TABLE = {"LLM": ".llmapi"}\ndef __getattr__(name): return load(TABLE[name])',
    "paths": 'T = {"LLM": "tensorrt_llm.llmapi.llm:LLM"}\ndef __getattr__(n): return load(T[n])',
    "lists": 'T = {"llmapi": ["LLM"]}\nsys.modules[__name__] = Lazy(__name__, T)',
    "attached": '__getattr__, __dir__ = lazy.attach(__name__, attrs={"llmapi": ["LLM"]})',
    "branches": """
        def __getattr__(name):
            if name == "LLM":
                from .llmapi import LLM
                return LLM
    """,
    "forwarded": """
        from . import llmapi
        def __getattr__(name):
            if name == "other": return 1
            return getattr(llmapi, name)
    """,
}
PROGRAM = """
    from tensorrt_llm import LLM
    from tensorrt_llm import BuildConfig
    LLM("m", enable_mixed_sampler=True)
    LLM("m", mixed_sampler=True, quant_config=None)
"""

COMMAND = """
import click
from functools import partial, wraps
from elsewhere import foreign
{helpers}
@click.command("serve")
@click.argument("model")
{decorators}
def main(**options): ...
"""
PORT = '"--port", type=click.Choice(["1"] + ["2"])'
WRAPPERS = {
    "function": (
        "def tagged(*names, status, **more):\n  inner = click.option(*names, **more)",
        f"@tagged({PORT}, status='beta')",
    ),
    "nested": (
        "def a(name, type): return click.option(name, type=type)\n"
        "def b(*names, **more): return a(*names, **more)",
        f"@b({PORT})",
    ),
    "partial": ("shown = partial(click.option, show_default=True)", f"@shown({PORT})"),
    "renamed": ("from click import option as flag", f"@flag({PORT})"),
    "shared": (f"port = click.option({PORT})", "@port"),
    "bundle": (f"def common(f): return click.option({PORT})(f)", "@common"),
    "list": (f"COMMON = [click.option({PORT})]\ndef add(options): ...", "@add(COMMON)"),
    "beside-a-plain-decorator": (
        "def timed(f):\n  @wraps(f)\n  def inner(): ...",
        f"@timed\n@click.option({PORT})",
    ),
}

ARGUMENTS = """
    from pydantic import BaseModel, model_validator

    def check_sampler(value):
        if value in ("auto", "TorchSampler"):
            return
        raise ValueError(value)

    CHECKS = {"sampler_type": check_sampler}
    GONE = frozenset(CHECKS)

    class KvCacheConfig: ...

    class TorchLlmArgs(BaseModel, extra="forbid"):
        model: str
        backend: str = None
        %s

        @model_validator(mode="before")
        def drop(cls, data):
            data.pop("old_name", None)
            for key in GONE.intersection(data):
                CHECKS[key](data.pop(key))
            if "refused" in data:
                raise ValueError("refused")

    def update_llm_args_with_extra_dict(llm_args, llm_args_dict):
        llm_args["revision"] = llm_args_dict.pop('hf_revision')
"""
LLM = """
    from .args import TorchLlmArgs
    class LLM:
        def __init__(self, model, **kwargs):
            chosen = TorchLlmArgs
            self.args = %s
"""


@pytest.fixture
def release(tmp_path):
    def make(changes):
        files = releases.distribution({**releases.NEW, **changes}, "1.0.0")
        return releases.write(tmp_path / f"release{len(list(tmp_path.iterdir()))}", files)

    return make


@pytest.fixture
def late(release):
    """A release whose `LLM` has these fields, and passes its keywords on in this way."""

    def make(fields="", call="chosen(model=model, **kwargs)"):
        serve = textwrap.dedent(releases.NEW["commands/serve.py"]).replace(
            "def serve(",
            '@click.option("--set")\ndef serve(',
        )
        serve += "\nfrom ..llmapi.args import update_llm_args_with_extra_dict"
        files = {"llmapi/args.py": ARGUMENTS % fields, "llmapi/llm.py": LLM % call}
        return release({**files, "commands/serve.py": serve})

    return make


@pytest.mark.parametrize("style", LAZY_EXPORTS)
def test_lazy_exports_are_followed(check, old, release, style):
    result = check(PROGRAM, sides=(old, release({"__init__.py": LAZY_EXPORTS[style]})))
    expected = [(2, "BuildConfig"), (4, "LLM(mixed_sampler=)"), (4, "LLM(quant_config=)")]
    assert (result.breaking, result["unread"], result.unresolved) == (expected, [], [])


def test_names_that_cannot_be_read_rule_out_a_pass(check, old, release):
    hidden = release({"__init__.py": "def __getattr__(name): return registry.find(name)"})
    result = check(PROGRAM, sides=(old, hidden))
    assert (result.status, result.breaking) == (3, [])


@pytest.mark.parametrize("style", WRAPPERS)
def test_wrapped_options_are_read(check, old, release, style):
    helpers, decorators = WRAPPERS[style]
    side = release({"commands/serve.py": COMMAND.format(helpers=helpers, decorators=decorators)})
    lines = "trtllm-serve m --port 2\ntrtllm-serve m --port 3\ntrtllm-serve m --enable_xqa 1"
    result = check(lines, "a.sh", sides=(old, side))
    assert (result.breaking, result["unread"]) == ([(2, "--port 3"), (3, "--enable_xqa")], [])


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (COMMAND.format(helpers="", decorators="@foreign('--port')"), "trtllm-serve m"),
        ("main = make_command()", "trtllm-serve m --port 1"),
        ("def main(): run()", "trtllm-serve m"),
        (
            COMMAND.format(helpers="", decorators="@click.option('--port')\n@foreign()"),
            "trtllm-serve m --enable_xqa 1",
        ),
        (
            COMMAND.format(
                helpers="def flag(name): return click.option(f'--{name}')",
                decorators="@click.option('--port')\n@flag('other')",
            ),
            "trtllm-serve m --enable_xqa 1",
        ),
    ],
)
def test_flags_that_cannot_be_read_rule_out_a_pass(check, old, release, source, line):
    result = check(line, "a.sh", sides=(old, release({"commands/serve.py": source})))
    assert (result.status, result.breaking) == (3, [])


@pytest.mark.parametrize(
    ("option", "breaks", "other"),
    [
        ("sampler_type=auto", False, [("ignored", "sampler_type")]),
        ("old_name=1", False, []),
        ("hf_revision=main", False, []),
        ("sampler_type=TRTLLMSampler", True, []),
        ("refused=1", True, []),
    ],
)
def test_keys_that_are_no_fields(check, late, option, breaks, other):
    sides = late("sampler_type: str = ''; refused: int = 0"), late()
    result = check(f"trtllm-serve m --set {option}", "a.sh", sides=sides)
    assert (result.status, result.other, result.unresolved) == (int(breaks), other, [])


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", "from tensorrt_llm import LLM\nLLM('m', refused=1)"),
        ("a.sh", "trtllm-serve m --set refused=1"),
    ],
)
def test_options_that_cannot_be_read_rule_out_a_pass(check, late, name, source):
    before = late("refused: int = 0")
    assert check(source, name, sides=(before, late())).status == 1
    assert check(source, name, sides=(before, late(call="make(kwargs)"))).status == 3
