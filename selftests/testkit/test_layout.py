"""The rules that say what belongs in tests/, fixtures/ and testkit."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
TESTS = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("perf/test_*.py")]
LIBRARY = [*ROOT.glob("fixtures/**/*.py"), *ROOT.glob("src/trtllm_gate/testkit/**/*.py")]


@cache
def tree_of(path):
    return ast.parse(path.read_text())


def imports_of(path):
    """Pairs of a module and a name. `import a.b` gives ("a", "b")."""
    for node in ast.walk(tree_of(path)):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.rpartition(".")[::2]) for alias in node.names)


def users_of(paths, *packages):
    prefixes = tuple(f"{package}." for package in packages)
    return sorted(
        f"{path.relative_to(ROOT)}: {module}.{name}"
        for path in paths
        for module, name in imports_of(path)
        if f"{module}.{name}.".startswith(prefixes)
    )


def test_tests_import_nothing_of_the_machinery():
    machinery = ("records", "storage", "plugin.worker")
    assert users_of(TESTS, *(f"trtllm_gate.{name}" for name in machinery)) == []


def test_tests_import_only_setups_from_fixtures():
    assert users_of(TESTS, "fixtures") == users_of(TESTS, "fixtures.setups")


def test_no_test_file_makes_a_setup():
    assert (
        users_of(TESTS, *(f"trtllm_gate.testkit.setups.{n}" for n in ("Setup", "setup_for"))) == []
    )


def test_a_name_of_the_library_is_imported_from_its_home():
    def module_of(path):
        return ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("src.")

    borrowed = {(module_of(path), name) for path in LIBRARY for _, name in imports_of(path)}
    found = [(path.name, *each) for path in (*TESTS, *LIBRARY) for each in imports_of(path)]
    assert [each for each in found if each[1:] in borrowed] == []
