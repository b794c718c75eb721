import pytest
from preflight import releases

from trtllm_gate.preflight import REQUIRED, Computed, load_api

ROOT = """
    #if not defined(MODULE_NAME)
    #error "no name"
    #endif
    namespace short_ns = lib::binding::executor;
    ENTRY(MODULE_NAME, m)
    {
        auto sub = m.def_submodule("executor", "text");
        auto internal = m.def_submodule("internal");
        short_ns::initBindings(sub);
        somewhereElse::initBindings(internal);
        // ns::class_<Old>(m, "CommentedOut");
        ns::enum_<Type>(m, "DataType").value("HALF", Type::kHALF).export_values();
    }
"""
EXECUTOR = """
    namespace lib::binding::executor
    {
    template <typename T> void bindDiff(ns::module_& m, std::string const& name)
    {
        ns::class_<Diff<T>>(m, ("Diff" + name).c_str());
    }
    void initBindings(ns::module_& module)
    {
        bindDiff<int>(module, "Int");
        ns::enum_<tle::Kind>(module, "Batching").value("INFLIGHT", tle::Kind::kINFLIGHT);
        ns::class_<tle::Request> request(module, "Request", ns::dynamic_attr());
        request
            .def(ns::init<std::vector<int>, // tokens
                     std::map<int, int>>(),
                ns::arg("tokens"), ns::kw_only(), ns::arg("streaming") = false,
                ns::arg("share") = 1.0f, ns::arg("end_id") = ns::none(),
                ns::arg("pad_id") = std::nullopt, ns::arg("name") = "a, b",
                ns::arg("priority") = tle::Request::kDefaultPriority,
                ns::arg_v("batching", tle::Kind::kINFLIGHT, "shown"),
                ns::arg("config") = tle::Config())
            .def_property("streaming", &tle::Request::get, &tle::Request::set);
        request.attr("NAME") = 1;
        ns::class_<tle::Child, tle::Request>(module, "Child");
        ns::class_<tle::Result>(module, "Result").def_rw("is_final", &tle::Result::isFinal);
        ns::class_<tle::Response>(module, "Response").def_prop_ro("result", &tle::Response::get);
        ns::class_<Executor>(module, "Executor")
            .def("__init__", [](Executor& self, int a) { other.def("not_bound"); }, ns::arg("a"))
            .def(ns::init<int, int>(), ns::arg("a"), ns::arg("b"))
            .def("await_responses", ns::overload_cast<int>(&Executor::await), ns::arg("id"));
    }
    }
"""
HEADER = """
    using Responses = std::vector<Response>;
    class Request { static auto constexpr kDefaultPriority = 0.5; };
    struct Result { bool isFinal; };
    class Response { [[nodiscard]] Result const& get() const; };
    class Executor { Responses await(int id); };
"""


def make_tree(root, kind, executor=EXECUTOR):
    entry = {"pybind": "PYBIND11_MODULE", "nanobind": "NB_MODULE"}[kind]
    files = {
        "tensorrt_llm/__init__.py": "",
        f"cpp/tensorrt_llm/{kind}/bindings.cpp": ROOT.replace("ENTRY", entry),
        f"cpp/tensorrt_llm/{kind}/executor/bindings.cpp": executor,
        "cpp/include/tensorrt_llm/executor/executor.h": HEADER,
    }
    return releases.write(root, files)


@pytest.fixture(scope="module", params=["pybind", "nanobind"])
def find(request, tmp_path_factory):
    api = load_api(make_tree(tmp_path_factory.mktemp("tree"), request.param))
    return lambda name: api.find(f"tensorrt_llm.bindings.{name}")


def test_defaults_become_python_values(find):
    (signature,) = find("executor.Request").overloads
    assert {p.name: p.default for p in signature.parameters} == {
        "tokens": REQUIRED,
        "streaming": False,
        "share": 1.0,
        "end_id": None,
        "pad_id": None,
        "name": "a, b",
        "priority": 0.5,
        "batching": Computed("Batching.INFLIGHT"),
        "config": Computed("Config()"),
    }
    assert [p.name for p in signature.parameters if p.positional] == ["tokens"]


def test_each_overload_is_kept(find):
    names = [[p.name for p in s.parameters] for s in find("executor.Executor").overloads]
    assert names == [["a"], ["a", "b"]]


def test_members(find):
    assert set(find("executor.Child").members) == {"__init__", "streaming", "NAME"}
    assert set(find("executor.Executor").members) == {"__init__", "await_responses"}
    assert find("HALF").path == "tensorrt_llm.bindings.DataType.HALF"
    assert find("executor.DiffInt").kind == "class"


@pytest.mark.parametrize("name", ["CommentedOut", "Request", "executor.Batching.STATIC"])
def test_absent(find, name):
    assert find(name) is None


def test_a_module_with_registrations_that_were_not_found_is_open(find):
    assert find("internal.Anything").kind == "opaque"


def test_cmake_chooses_between_two_kinds(tmp_path):
    make_tree(tmp_path, "nanobind", EXECUTOR.replace('"Child"', '"Other"'))
    make_tree(tmp_path, "pybind")
    releases.write(tmp_path, {"cpp/CMakeLists.txt": 'set(BINDING_TYPE\n  "pybind" CACHE STRING)'})
    assert load_api(tmp_path).find("tensorrt_llm.bindings.executor.Child").kind == "class"


def test_results_are_followed_through_the_headers(check, tmp_path):
    before = make_tree(tmp_path / "a", "pybind")
    after = make_tree(tmp_path / "b", "nanobind", EXECUTOR.replace("is_final", "done"))
    source = """
        from tensorrt_llm.bindings.executor import Executor
        for response in Executor(1).await_responses(7):
            print(response.result.is_final)
    """
    name = "bindings.executor.Executor().await_responses()[].result.is_final"
    assert check(source, sides=(before, after)).breaking == [(3, name)]
