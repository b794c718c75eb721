"""The builder and its cache, with a shell script in place of `trtllm-build`."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import psutil
import pytest
from rig import eventually

from trtllm_gate.records.signatures import CheckFailed
from trtllm_gate.testkit.engines.builder import EngineBuilder
from trtllm_gate.testkit.engines.recipe import Recipe
from trtllm_gate.testkit.models.checkpoints.checkpoint import Checkpoint
from trtllm_gate.watchdog.processes import alive

RECIPE = Recipe("tiny", "llama", "", {"decoder": ("--max_batch_size", "8")})
CHECKPOINT = Checkpoint({"architecture": "x"}, {"weight": np.ones(4)})
WORKS = 'cp "$2/config.json" "$4"; echo engine > "$4/rank0.engine"'


class Bench:
    def __init__(self, folder):
        self.folder = folder
        env = {"PATH": f"{folder}{os.pathsep}{os.defpath}"}
        self.builder = EngineBuilder(
            folder / "cache", folder / "run", "1.0.0", "L4", env, timeout=30
        )
        self.tool(WORKS)

    def tool(self, script):
        path = self.folder / "trtllm-build"
        path.write_text(f'#!/bin/sh\necho "$5 $6" >> "{self.folder}/calls"\n{script}\n')
        path.chmod(0o755)

    def build(self, recipe=RECIPE, checkpoint=CHECKPOINT, **changes):
        return replace(self.builder, **changes).build(recipe, "decoder", checkpoint)

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_four_workers_build_once(bench):
    bench.tool(f"sleep 0.2; {WORKS}")
    with ProcessPoolExecutor(4, get_context("spawn")) as pool:
        jobs = [pool.submit(bench.builder.build, RECIPE, "decoder", CHECKPOINT) for _ in range(4)]
        built = [job.result() for job in jobs]
    assert bench.calls == ["--max_batch_size 8"]
    assert sorted(each.cached for each in built) == [False, True, True, True]
    names = {file.name for file in built[0].path.iterdir()}
    assert names == {"config.json", "rank0.engine", "trtllm-gate.json"}


@pytest.mark.parametrize(
    "change",
    [
        {"runtime_build": "1.2.1"},
        {"gpu": "H100"},
        {"recipe": replace(RECIPE, quantization="int8")},
        {"recipe": replace(RECIPE, flags={"decoder": ("--max_batch_size", "4")})},
        {"checkpoint": replace(CHECKPOINT, tensors={"weight": np.zeros(4)})},
        {"checkpoint": replace(CHECKPOINT, config={"architecture": "y"})},
    ],
)
def test_whatever_an_engine_depends_on_is_in_its_key(bench, change):
    first = bench.build()
    assert bench.build(replace(RECIPE, name="another name")).cached
    second = bench.build(**change)
    assert not second.cached
    assert second.path != first.path


def test_a_damaged_engine_is_built_again(bench):
    engine = bench.build().path / "rank0.engine"
    engine.write_text("engin3\n")
    assert not bench.build().cached
    assert engine.read_text() == "engine\n"


def test_a_failed_build_is_tried_and_shown_once_a_run(bench):
    bench.tool('echo half > "$4/rank0.engine"; echo context; echo "KeyError: x"; exit 3')
    with pytest.raises(CheckFailed, match=r"(?s)tiny/decoder.*status 3.*ends:\ncontext") as first:
        bench.build()
    with pytest.raises(CheckFailed, match=r"earlier in this run.*KeyError: x") as second:
        bench.build()
    assert first.value.signature == second.value.signature == "build-failed"
    assert "context" not in str(second.value)
    assert len(bench.calls) == 1
    assert [path.suffix for path in (bench.folder / "cache").iterdir() if path.is_dir()] == []

    bench.tool(WORKS)
    assert not bench.build(log_dir=bench.folder / "next run").cached


def test_a_builds_log_is_redacted(bench, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    bench.tool("echo error: hunter2hunter2; exit 1")
    with pytest.raises(CheckFailed):
        bench.build()
    texts = [path.read_text() for path in (bench.folder / "run").iterdir()]
    assert ["error: ***" in text for text in texts] == [True, True]


def test_success_without_an_engine_is_a_failure(bench):
    bench.tool("true")
    with pytest.raises(CheckFailed, match="wrote no engine"):
        bench.build()


def test_a_build_that_hangs_is_ended_with_its_children(bench):
    bench.tool(f'sleep 600 & echo $! > "{bench.folder}/pid"; wait')
    with pytest.raises(CheckFailed) as failure:
        bench.build(timeout=2)
    assert failure.value.signature == "build-timeout"
    pid = int((bench.folder / "pid").read_text())
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(pid)
        assert eventually(lambda: not alive(child))
