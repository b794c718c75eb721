"""The stand-ins' classes of `bindings.executor`, cut down to what the active dialect simulates."""

from trtllm_gate.simulator.active import DIALECT
from trtllm_gate.simulator.dialects import REPORTED
from trtllm_gate.standins.bindings import executor_options, fitting, request_options, results
from trtllm_gate.standins.bindings.struct import REQUIRED, Struct
from trtllm_gate.standins.declarations import Declared, Parameter

CLASSES: dict[str, type[Struct]] = {
    name: (vars(executor_options) | vars(request_options))[name] for name in DIALECT.bindings
}
REPORTS: dict[str, type[Struct]] = {name: getattr(results, name) for name in REPORTED}


def fit_to_dialect() -> None:
    for name, cls in REPORTS.items():
        fitting.fit(cls, Declared(REPORTED[name]))
    reuse = executor_options.KvCacheConfig.__fields__["enable_block_reuse"]
    reuse.default = DIALECT.reuses_by_default
    for name, cls in CLASSES.items():
        cut_down(cls, DIALECT.bindings[name])


def cut_down(cls: type[Struct], names: list[str]) -> None:
    """The class then refuses any other field, so that none can be accepted and ignored."""
    required = {name for name, field in cls.__fields__.items() if field.default is REQUIRED}
    parameters = [
        Parameter(name, name in required, expression="ours", positional=name == names[0])
        for name in names
    ]
    fitting.fit(cls, Declared(names, overloads=[parameters], sealed=True))
