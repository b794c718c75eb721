from types import ModuleType

import pytest

from tools.upstream import recordings, spies
from tools.upstream.journal import Journal
from tools.upstream.uses import Use, reachable, read_uses


@pytest.fixture
def record(tmp_path):
    """Runs code as if it were in a file of the project, against a watched toy package."""

    class Config:
        def __init__(self, size=1, inner=None):
            self.size = size

        def grow(self, *, by):
            return self.size + by

    module = ModuleType("tensorrt_llm")
    module.Config = module.Alias = Config
    with (tmp_path / "uses").open("w") as file:
        journal = Journal(file, tmp_path, {Config: ["tensorrt_llm.Config", "tensorrt_llm.Alias"]})
        spies.watch_class(journal, Config)
        spies.watch_module(journal, module)

        def record(code, path="tests/test_x.py"):
            exec(compile(code, str(tmp_path / path), "exec"), {"t": module})
            return read_uses([tmp_path / "uses"])

        yield record


def test_calls_and_reads_are_recorded_with_their_lines(record):
    uses = record("c = t.Config(2)\nassert c.grow(by=1) == 3")
    assert set(uses) == {
        Use("name", "tensorrt_llm.Config", "tests/test_x.py:1"),
        Use("call", "tensorrt_llm.Config", "tests/test_x.py:1", positional=1),
        Use("name", "tensorrt_llm.Config.grow", "tests/test_x.py:2"),
        Use("call", "tensorrt_llm.Config.grow", "tests/test_x.py:2", keywords=("by",)),
    }


def test_a_class_goes_by_the_name_that_the_file_used(record):
    assert {use.name for use in record("t.Alias()")} == {"tensorrt_llm.Alias"}


def test_the_simulators_own_calls_are_left_out(record):
    assert record("t.Config().size", "src/trtllm_gate/simulator/api/llm.py") == []


def test_failed_probes_are_marked(record):
    uses = record("c = t.Config()\nhasattr(c, 'abort')\ntry: c.grow(ms=1)\nexcept TypeError: pass")
    assert {(use.name, use.keywords) for use in uses if use.refused} == {
        ("tensorrt_llm.Config.abort", ()),
        ("tensorrt_llm.Config.grow", ("ms",)),
    }


def test_tests_that_a_tree_would_not_run_are_left_out():
    plain, events = Use("name", "a", "x:1"), Use("name", "b", "x:2", ("executor", "kv-events"))
    assert reachable([plain, events], {"executor"}) == [plain]


@pytest.mark.parametrize(
    ("path", "changes"),
    [
        ("tests/whisper/test_a.py", True),
        ("src/trtllm_gate/simulator/dialects.py", True),
        ("src/trtllm_gate/testkit/compat.py", True),
        ("engines/a.toml", True),
        ("docs/harness.md", False),
    ],
)
def test_the_cache_key_follows_the_suite_and_the_simulator(tmp_path, path, changes):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text("a")
    before = recordings.source_key(tmp_path)
    (tmp_path / path).write_text("b")
    assert (recordings.source_key(tmp_path) != before) == changes
