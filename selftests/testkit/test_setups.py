import os
import subprocess
import sys
from dataclasses import replace

import pytest
from rig import SITE

from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.testkit.setups import DERIVED_MARKERS, Setup, on, setup_for


def configured(cache):
    @setup_for("llm", None)
    def defaults():
        return {"kv_cache_config": cache}

    return defaults


def test_setups_share_a_runtime_by_their_function_and_not_by_their_name():
    one, other = configured(1), configured(2)
    assert one.name == other.name
    assert one != other
    assert len({one, replace(one, name="renamed", needs=("ngram",))}) == 1


def test_a_setup_with_no_function_has_an_empty_configuration():
    assert Setup("runner", "plain", "llama").configuration(engine=None) == {}


def test_one_test_runs_on_the_executor_and_the_llm_class(pytestconfig):
    for name in ("needs", *DERIVED_MARKERS):
        pytestconfig.addinivalue_line("markers", f"{name}: as the plugin declares it")
    fixture, (first, second) = on(Setup("executor", "a", "llama"), Setup("llm", "b", None)).args
    assert fixture == "client"
    assert [case.marks[0].args for case in (first, second)] == [("executor",), ()]
    assert [case.marks[1].name for case in (first, second)] == ["executor_api", "llm_api"]


def test_a_runtime_with_a_fixture_of_its_own_cannot_join_them():
    with pytest.raises(ValueError, match="both client and encoder"):
        on(Setup("llm", "a", None), Setup("encoder", "b", "whisper"))


def test_the_probe_looks_for_exactly_the_capabilities_in_the_table():
    script = "from trtllm_gate.testkit import compat; print(*compat.probe())"
    env = os.environ | {"PYTHONPATH": str(SITE)}  # any runtime will do, and this one is quick
    names = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert set(names.split()) == set(CAPABILITIES)
