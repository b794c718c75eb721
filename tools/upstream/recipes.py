"""The tree's own `trtllm-build` takes every recipe as far as the model's first forward call."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from fixtures.engines import RECIPES, checkpoint_of
from tools.upstream.check import Problem, Result, check
from tools.upstream.checkpoints import tiny_model
from tools.upstream.rejection import WRONG_DTYPE, strict_rejection
from trtllm_gate.testkit.engines.recipe import Recipe, load_recipe


@dataclass(frozen=True)
class Build:
    recipe: Recipe
    part: str

    @property
    def flags(self) -> tuple[str, ...]:
        return self.recipe.flags[self.part]


class _ReachedGraph(BaseException):
    """No `except Exception` of upstream's may stop it."""


class Builds:
    def __init__(self, trtllm: Any, scratch: Path) -> None:
        self._trtllm, self._scratch = trtllm, scratch
        self._engines: dict[tuple[str, ...], str] = {}

    def check(self) -> Result:
        recipes = [load_recipe(path) for path in sorted(RECIPES.glob("*.toml"))]
        cases = [Build(recipe, part) for recipe in recipes for part in recipe.flags]
        return check("recipes reach graph construction", self.judge, cases, _planted())

    def judge(self, build: Build) -> Iterator[Problem]:
        if reason := strict_rejection(self._trtllm, lambda: self._build(build), WRONG_DTYPE):
            yield Problem(f"engines/{build.recipe.name}.toml [build.{build.part}]", reason)

    def model(self, flags: list[str] | None) -> str:
        """A folder with the config that the tree made of `flags`, or a Hugging Face model."""
        if flags is None:
            folder = tempfile.mkdtemp(dir=self._scratch)
            tiny_model("llama").save_pretrained(Path(folder))
            return folder
        if tuple(flags) not in self._engines:
            raise LookupError(f"no recipe got as far as an engine with {' '.join(flags)}")
        return self._engines[tuple(flags)]

    def _build(self, build: Build) -> None:
        engine = tempfile.mkdtemp(dir=self._scratch)
        with tempfile.TemporaryDirectory() as checkpoint:
            model = tiny_model(build.recipe.model)
            checkpoint_of(model, build.part).save(Path(checkpoint), int8=build.recipe.int8)
            folders = ["--checkpoint_dir", checkpoint, "--output_dir", engine]
            self._run([*folders, *build.flags], Path(engine))
        self._engines[build.flags] = engine

    def _run(self, flags: list[str], engine: Path) -> None:
        trtllm = self._trtllm

        def forward(model: Any, *_: object, **__: object) -> None:
            build_config = sys._getframe(1).f_locals["build_config"]
            config = trtllm.builder.EngineConfig(model.config, build_config, trtllm.__version__)
            (engine / "config.json").write_text(json.dumps(config.to_dict(), default=str))
            (engine / "rank0.engine").touch()
            raise _ReachedGraph

        with (
            suppress(_ReachedGraph),
            patch.object(sys, "argv", ["trtllm-build", *flags]),
            patch.object(trtllm.commands.build, "parse_arguments", return_value=self._parser()),
            patch.object(trtllm.Module, "__call__", forward),
        ):
            trtllm.commands.build.main()
            raise RuntimeError("trtllm-build ended without calling the model")

    def _parser(self) -> argparse.ArgumentParser:
        """A flag that only works as an abbreviation has been renamed."""
        parser: argparse.ArgumentParser = self._trtllm.commands.build.parse_arguments()
        parser.allow_abbrev = False
        return parser


def _planted() -> list[tuple[Build, str]]:
    plain = Recipe("planted", "llama", False, {})
    mistakes = {
        "--max_batch 2": "unrecognized arguments",
        "--gemm_plugin half": "invalid choice",
        "--gather_context_logits --max_draft_len 4": "with draft len",
    }
    return [
        (Build(replace(plain, flags={"decoder": tuple(flags.split())}), "decoder"), words)
        for flags, words in mistakes.items()
    ]
