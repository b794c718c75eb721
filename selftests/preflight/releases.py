"""Two small hand-made releases, shaped like TensorRT-LLM before and after 1.0."""

import textwrap
import zipfile

NEVER_RUN = 'raise SystemExit("preflight imported the package")\n'

BUILD = """
    import argparse
    from ..builder import BuildConfig
    from ..plugin import add_plugin_argument

    LEVELS = {"info": 1, "error": 2}

    def parse_arguments():
        parser = argparse.ArgumentParser()
        parser.add_argument("--checkpoint_dir")
        parser.add_argument("--max_batch_size", type=int, default=%s)
        parser.add_argument("--max_seq_len", "--max_decoder_seq_len", type=int)
        parser.add_argument("--log_level", choices=LEVELS.keys(), default="info")
        parser.add_argument("--lora_dir", nargs="+")
        %s
        group = parser.add_argument_group("plugins")
        add_plugin_argument(group)
        return parser
"""

SERVE_OPTIONS = """
    import click

    @click.command("serve")
    @click.argument("model")
    @click.option("--port", type=int, default=8000)
    @click.option("--trust_remote_code", is_flag=True)
"""

BENCH = """
    import click
    from click_option_group import optgroup

    @click.command(name="throughput")
    @optgroup.group("Engine")
    @optgroup.option("--dataset", required=True)
    @optgroup.option("--chunks/--no_chunks", default=%s)
    def throughput_command(**options): ...

    @click.group()
    @click.option("--model", "-m", required=True)
    def main(model): ...

    main.add_command(throughput_command)
"""

OLD = {
    "commands/serve.py": SERVE_OPTIONS
    + """\
    @click.option("--enable_xqa")
    @click.option("--extra_llm_api_options")
    def main(**options): ...
    """,
    "commands/bench.py": BENCH % False
    + """
    @click.command("latency")
    def latency_command(): ...
    main.add_command(latency_command)
    """,
    "__init__.py": NEVER_RUN
    + textwrap.dedent("""
        from .builder import BuildConfig
        from .llmapi import LLM, SamplingParams
        from .logger import logger
        from .version import __version__
    """),
    "version.py": '__version__ = "0.15.0"',
    "logger.py": """
        class Logger:
            def info(self, message): ...
        logger = Logger()
    """,
    "builder.py": """
        from dataclasses import dataclass
        @dataclass
        class BuildConfig:
            max_batch_size: int = 256
            builder_opt: int = None
    """,
    "hlapi/__init__.py": "",
    "llmapi/__init__.py": """
        from ..bindings.executor import KvCacheConfig
        from .llm import LLM
        from .sampling import *
    """,
    "llmapi/sampling.py": """
        from dataclasses import dataclass, field
        @dataclass(slots=True, kw_only=True)
        class SamplingParams:
            max_tokens: int = 32
            max_new_tokens: int = None
            beam_width: int = 1
            _cache: dict = field(default=None, init=False)
    """,
    "llmapi/llm.py": """
        from dataclasses import dataclass
        from typing import List, Union

        @dataclass
        class LlmArgs:
            model: str
            quant_config: object = None
            mixed_sampler: bool = False
            @classmethod
            def from_kwargs(cls, **kwargs):
                return cls(**kwargs)

        @dataclass
        class Completion:
            text: str
            length: int

        class Output:
            @property
            def outputs(self) -> List[Completion]: ...

        class LLM:
            def __init__(self, model, **kwargs):
                self.executor = kwargs.pop("executor_cls", None)
                self.args = LlmArgs.from_kwargs(model=model, **kwargs)
            def generate(self, inputs, params=None) -> Union[Output, List[Output]]: ...
            def save(self, path): ...
    """,
    "_torch/__init__.py": "from ..llmapi import LLM",
    "runtime/__init__.py": """
        class Runner:
            @classmethod
            def from_dir(cls, engine_dir, rank=0, debug=False):
                return cls()
            def generate(self, ids, **kwargs):
                accepted = ["top_k", "min_length"]
                return {k: v for k, v in kwargs.items() if k in accepted}
        class Session: ...
        def quantize(model): ...
    """,
    "commands/build.py": BUILD
    % (
        "BuildConfig.max_batch_size",
        'parser.add_argument("--visualize", action="store_true")\n'
        '        parser.add_argument("--fp8_fmha")',
    ),
    "plugin.py": """
        from dataclasses import dataclass, field
        from typing import Optional

        DEFAULT_PLUGIN_DTYPE_OPTIONS = ["auto", "float16", None]
        PLUGIN_DTYPE_OPTIONS_MAP = {"gemm_plugin": ["float16", "int32", None]}
        cli_plugin_args = ["gemm_plugin", "moe_plugin", "enable_xqa", "tokens_per_block"]

        @dataclass(slots=True)
        class PluginConfig(metaclass=type):
            _gemm_plugin: Optional[str] = field(default=None, init=False)
            _moe_plugin: Optional[str] = field(default="auto", init=False)
            _enable_xqa: bool = field(default=True, init=False)
            _tokens_per_block: int = field(default=64, init=False)
            _unlisted: bool = field(default=False, init=False)

        def add_plugin_argument(parser):
            for name in cli_plugin_args:
                parser.add_argument("--" + name)
    """,
    "bindings/__init__.pyi": "from . import executor\nfrom . import internal\n",
    "bindings/executor.pyi": """
        import typing
        class KvCacheConfig:
            enable_block_reuse: bool
            def __init__(self, enable_block_reuse: bool = False, max_tokens: int = None): ...
        class Request:
            def __init__(self, input_token_ids, max_tokens=None, max_new_tokens=None): ...
        class Result:
            is_final: bool
            decoding_iter: int
        class Response:
            @property
            def result(self) -> Result: ...
        class Executor:
            @typing.overload
            def __init__(self, model_path, config): ...
            @typing.overload
            def __init__(self, encoder_path, decoder_path, config): ...
            def await_responses(self, timeout=None) -> list[Response]: ...
    """,
}

NEW = {
    **{name: text for name, text in OLD.items() if name != "hlapi/__init__.py"},
    "version.py": '__version__ = "1.0.0"',
    "commands/serve.py": SERVE_OPTIONS
    + """\
    @click.option("--backend", type=Choices(["pytorch", "tensorrt"], {"trt": "tensorrt"}),
                  default="pytorch")
    @click.option("--config", "--extra_llm_api_options", "extra_llm_api_options")
    def serve(**options):
        llm_args.pop("cluster", None)

    class DefaultGroup(click.Group):
        def resolve_command(self, ctx, args): ...

    main = DefaultGroup(commands={"serve": serve})
    """,
    "commands/bench.py": BENCH % True,
    "builder.py": """
        from pydantic import BaseModel, Field
        class BuildConfig(BaseModel):
            max_batch_size: int = Field(default=256, description="")
    """,
    "llmapi/__init__.py": """
        from .args import KvCacheConfig
        from .llm import LLM
        from .sampling import *
    """,
    "llmapi/sampling.py": """
        from dataclasses import dataclass
        @dataclass(slots=True, kw_only=True)
        class SamplingParams:
            max_tokens: int = 32
            beam_width_array: list = None
    """,
    "llmapi/args.py": """
        from pydantic import AliasChoices, BaseModel, Field

        class Strict(BaseModel):
            class Config:
                extra = "forbid"

        class KvCacheConfig(Strict):
            enable_block_reuse: bool = Field(True)
            max_tokens: int = Field(default=None, validation_alias=AliasChoices("token_limit"))

        class BaseLlmArgs(Strict):
            model: str = Field(description="")
            backend: str = None

        class TrtLlmArgs(BaseLlmArgs):
            quant_config: object = None

        class TorchLlmArgs(BaseLlmArgs):
            enable_mixed_sampler: bool = False
    """,
    "llmapi/llm.py": """
        from dataclasses import dataclass
        from .args import TorchLlmArgs, TrtLlmArgs

        @dataclass
        class Completion:
            text: str

        class Output:
            outputs: list[Completion]

        class BaseLLM:
            def __init__(self, model, **kwargs):
                chosen = TorchLlmArgs if kwargs.get("backend") == "pytorch" else TrtLlmArgs
                self.args = chosen.from_kwargs(model=model, **kwargs)
            def generate(self, inputs, params=None) -> "Output | list[Output]": ...

        class _TrtLLM(BaseLLM):
            def save(self, path): ...

        class LLM(BaseLLM):
            def __init__(self, model, **kwargs):
                backend = kwargs.pop("backend", "pytorch")
                super().__init__(model, backend=backend, **kwargs)
    """,
    "_tensorrt_engine/__init__.py": "from tensorrt_llm.llmapi.llm import _TrtLLM as LLM",
    "_torch/__init__.py": """
        class LLM:
            def __init__(self, *args, **kwargs):
                raise ImportError("moved")
    """,
    "runtime/__init__.py": """
        class Runner:
            @classmethod
            def from_dir(cls, engine_dir, lora_dir=None, rank=0):
                return cls()
            def generate(self, ids, **kwargs):
                accepted = ["top_k"]
                return {k: v for k, v in kwargs.items() if k in accepted}
        def quantize(model, cp_size): ...
    """,
    "runtime/session.py": "class Session: ...",
    "commands/build.py": BUILD
    % (
        'BuildConfig.model_fields["max_batch_size"].default',
        'parser.add_argument("--visualize")\n'
        '        parser.add_argument("--use_fp8_fmha")\n'
        '        parser.add_argument("--max_batch_tokens")',
    ),
    "plugin.py": """
        from typing import Literal, Optional
        from pydantic import BaseModel, Field

        Dtype = Literal["auto", "float16", None]
        cli_plugin_args = ["gemm_plugin", "moe_plugin", "tokens_per_block"]

        class PluginConfig(BaseModel):
            gemm_plugin: Optional[Literal["float16"]] = Field(default=None)
            moe_plugin: Optional[Dtype] = Field(default="auto")
            tokens_per_block: int = Field(default=32)

        def add_plugin_argument(parser):
            for name in cli_plugin_args:
                parser.add_argument("--" + name)
    """,
    "bindings/executor.pyi": OLD["bindings/executor.pyi"]
    .replace(", max_new_tokens=None", "")
    .replace("decoding_iter: int", ""),
}

PINS = {"0.15.0": "torch<=2.5.1", "1.0.0": "torch>=2.7.1"}


def metadata(version):
    requirements = [PINS[version], "numpy<2", "torch==1.0; extra == 'devel'", "other==1"]
    head = f"Metadata-Version: 2.1\nName: tensorrt_llm\nVersion: {version}\n"
    return (
        head + "Requires-Python: >=3.10\n" + "".join(f"Requires-Dist: {r}\n" for r in requirements)
    )


def distribution(package, version):
    files = {f"tensorrt_llm/{name}": textwrap.dedent(text) for name, text in package.items()}
    return {**files, f"tensorrt_llm-{version}.dist-info/METADATA": metadata(version)}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    return root


def write_wheel(path, files):
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path
