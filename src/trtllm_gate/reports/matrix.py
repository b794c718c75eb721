"""The support matrix, read from test ids: a row per feature, a column per size.

The tests of architectures have a row per architecture instead, and a column per test.
"""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby

from trtllm_gate.records.run import Outcome, Result, Run
from trtllm_gate.reports.text import counted, one_line
from trtllm_gate.verdict.attempts import counted_attempt, is_usable

STATES = {
    "passed": ("✓", "passed"),
    "failed": ("✗", "failed, crashed or hung"),
    "intermittent": ("±", "failed only sometimes"),
    "known": ("K", "failed as a known issue"),
    "unsupported": ("·", "unsupported"),
    "not-testable": ("-", "not testable on this target"),
    "unknown": ("?", "no usable result"),
}
"""The sign and the meaning of each."""

_NOT_RUN = ("unsupported", "not-testable")
_ARCHITECTURES = "models"  # the area whose tests take an architecture as their parameter
_SIZE = re.compile(r"(batch|beams|n|)(\d{1,9})")


@dataclass(frozen=True)
class MatrixPlace:
    """`tests/whisper/test_batches.py::test_equal_lengths[float16-200-batch2]` is in the module
    "batches" and the row "equal lengths: float16, 200 frames", at 2 on the axis "batch".
    """

    module: str
    row: str
    axis: str = ""
    size: int | str = 0
    """The column: a size on the axis, or the name of a test."""


@dataclass(frozen=True)
class Cell:
    test: str
    baseline: str
    candidate: str


@dataclass
class Table:
    area: str
    module: str
    axis: str
    rows: dict[str, dict[int | str, Cell]] = field(default_factory=dict)

    @property
    def columns(self) -> list[int | str]:
        return sorted({size for row in self.rows.values() for size in row})

    @property
    def has_named_columns(self) -> bool:
        return self.area == _ARCHITECTURES and bool(self.axis)

    def heading(self, column: int | str) -> str:
        return str(column) if self.has_named_columns else f"{self.axis} {column}"

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows.values() for cell in row.values()]

    @cached_property
    def tests(self) -> set[str]:
        return {cell.test for cell in self.cells}

    @cached_property
    def differs(self) -> bool:
        return any(cell.baseline != cell.candidate for cell in self.cells)

    @property
    def has_results(self) -> bool:
        """Whether the candidate could run any of its tests."""
        return any(cell.candidate not in _NOT_RUN for cell in self.cells)


@dataclass(frozen=True)
class Area:
    name: str
    tables: list[Table]

    @property
    def differs(self) -> bool:
        return any(table.differs for table in self.tables)

    @property
    def grids(self) -> list[Table]:
        return [table for table in self.tables if table.has_results]

    @property
    def without_results(self) -> list[str]:
        """A line for each fate of the other tables, which are not worth a cell for each test."""
        fates: dict[str, list[str]] = {}
        for table in self.tables:
            if not table.has_results:
                for cell in table.cells:
                    fates.setdefault(_fate(cell), []).append(table.module)
        return [
            f"{counted(len(modules), 'test')} {fate}: {', '.join(dict.fromkeys(modules))}"
            for fate, modules in fates.items()
        ]


def _fate(cell: Cell) -> str:
    if cell.candidate == "not-testable":
        return "not testable on this target"
    return "that neither side supports" if cell.baseline == "unsupported" else "no longer supported"


def by_area(tables: list[Table]) -> list[Area]:
    return [Area(name, list(its)) for name, its in groupby(tables, lambda table: table.area)]


def build_matrix(baseline: Run, candidate: Run) -> list[Table]:
    tables: dict[tuple[str, str, str], Table] = {}
    for test, result in sorted((baseline.tests | candidate.tests).items(), key=_naturally):
        at = place(test, result.area)
        key = result.area, at.module, at.axis
        rows = tables.setdefault(key, Table(*key)).rows
        row = test if at.size in rows.get(at.row, ()) else at.row  # no test may hide another
        states = (state(run.tests.get(test)) for run in (baseline, candidate))
        rows.setdefault(row, {})[at.size] = Cell(test, *states)
    return sorted(tables.values(), key=lambda table: (table.area, not table.axis))


def place(test: str, area: str) -> MatrixPlace:
    """The last size among the parameters gives the column."""
    path, _, name = test.partition("::")
    function, _, rest = name.partition("[")
    words = rest.removesuffix("]").split("-") if rest else []
    if area == _ARCHITECTURES and words:
        return MatrixPlace("architectures", "-".join(words), "test", _plain(function))
    sizes = {at: size for at, word in enumerate(words) if (size := _size(word, area))}
    column = max(sizes, default=None)
    others = [_spelt(word, area) for at, word in enumerate(words) if at != column]
    row = ": ".join(filter(None, (_plain(function or path), ", ".join(others))))
    module = _plain(path.rpartition("/")[2].removesuffix(".py"))
    return MatrixPlace(module, row) if column is None else MatrixPlace(module, row, *sizes[column])


def state(result: Result | None) -> str:
    attempt = counted_attempt(result)
    if result is None or attempt is None or not is_usable(attempt):
        return "unknown"
    if attempt.not_testable:
        return "not-testable"
    if not attempt.outcome.failing:
        return "passed" if attempt.outcome is Outcome.PASSED else "unsupported"
    if attempt.known_issue:
        return "known"
    return "intermittent" if result.intermittent else "failed"


def extent(failing: set[str], matrix: list[Table]) -> str:
    """Such as "fails at batch 2, 4; passes at batch 1", where the size alone decides."""
    bad: set[tuple[str, int | str]] = set()
    good: set[tuple[str, int | str]] = set()
    for table in (it for it in matrix if it.axis and not it.has_named_columns):
        for row in table.rows.values() if table.tests & failing else ():
            if hit := {(table.axis, size) for size, cell in row.items() if cell.test in failing}:
                bad |= hit
                good |= {(table.axis, size) for size, c in row.items() if c.candidate == "passed"}
    if not good or good & bad or len({axis for axis, _ in bad}) > 1:
        return ""
    return f"fails at {_sizes(bad)}; passes at {_sizes(good)}"


def _sizes(places: set[tuple[str, int | str]]) -> str:
    return one_line(f"{min(places)[0]} {', '.join(str(size) for _, size in sorted(places))}")


def _naturally(item: tuple[str, Result]) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), item[0])


@cache
def _size(word: str, area: str) -> tuple[str, int] | None:
    match = _SIZE.fullmatch(word)
    bare = "frames" if area == "whisper" else "size"
    return (match[1] or bare, int(match[2])) if match else None


def _spelt(word: str, area: str) -> str:
    return f"{word} frames" if word.isdigit() and area == "whisper" else word


@cache
def _plain(name: str) -> str:
    return name.removeprefix("test_").replace("_", " ")
