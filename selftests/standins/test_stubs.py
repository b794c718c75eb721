"""A gap or a mistake of ours is never silent, and never looks like the release's."""

import pickle

import pytest

from trtllm_gate.standins import stubs
from trtllm_gate.standins.errors import NoStandIn, check, entry_point
from trtllm_gate.standins.native import Native

USES = {
    "call": lambda stub: stub(1),
    "truth": bool,
    "iteration": list,
    "index": lambda stub: stub[0],
    "number": lambda stub: [1, 2][stub],
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_using_a_stub_raises_and_is_logged(use, capfd):
    with pytest.raises(NoStandIn):
        use(stubs.module("made_up.inner").thing.member)
    assert "\nno stand-in for made_up.inner.thing.member\n" in capfd.readouterr().err


def test_a_stub_serves_a_loading_module_and_fails_later(capfd):
    library = stubs.module("made_up")
    with stubs.loading():

        @library.jit(fast=True)
        def kernel():
            pass

        class Derived(library.Base):
            pass

        constant = library.Type[int]()
    assert capfd.readouterr().err == ""
    assert not isinstance(3, library.Base)
    for use, name in [(kernel, "kernel"), (Derived, "made_up.Base"), (constant, "made_up.Type")]:
        with pytest.raises(NoStandIn, match=name):
            use()


def test_a_stub_of_an_exception_catches_nothing():
    def fail():
        try:
            raise KeyError
        except stubs.module("made_up").LibraryError:
            pass

    with pytest.raises(KeyError):
        fail()


def test_a_name_can_be_absent():
    stubs.provide("made_up.gaps", len, Gone=len)
    stubs.module("made_up.gaps").leave_out(lambda name: name == "Gone")
    assert stubs.module("made_up").gaps.len is len
    assert not hasattr(stubs.module("made_up.gaps"), "Gone")


def test_no_stand_in_crosses_processes():
    assert str(pickle.loads(pickle.dumps(NoStandIn("x")))) == "no stand-in for x"


def test_an_accident_is_logged_once_and_still_raised(capfd):
    inner = entry_point(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        entry_point(lambda: inner())()
    assert capfd.readouterr().err.count("\nstand-in failed: ") == 1


def test_a_refusal_is_not_logged(capfd):
    with pytest.raises(RuntimeError, match="Assertion failed: too big"):
        entry_point(lambda: check(False, "too big"))()
    assert capfd.readouterr().err == ""


class Handle(Native):
    def broken(self):
        return {}["key"]


def test_a_native_class_guards_its_methods(capfd):
    with pytest.raises(KeyError):
        Handle().broken()
    assert "stand-in failed: Handle.broken: KeyError" in capfd.readouterr().err


def test_a_failure_in_the_releases_own_subclass_is_not_blamed_on_us(capfd):
    class Request(Handle):
        __module__ = "tensorrt_llm._torch.pyexecutor.llm_request"

        def __init__(self):
            raise ValueError("a ragged tensor")

    with pytest.raises(ValueError, match="ragged"):
        Request()
    assert capfd.readouterr().err == ""


def test_a_missing_member_is_no_stand_in_unless_it_is_only_probed(capfd):
    assert getattr(Handle(), "extra", 7) == 7
    with pytest.raises(AttributeError):
        _ = Handle().py_own
    assert capfd.readouterr().err == ""
    with pytest.raises(NoStandIn, match=r"Handle\.extra"):
        Handle().extra()
    with pytest.raises(NoStandIn, match=r"Handle\.static"):
        Handle.static()
