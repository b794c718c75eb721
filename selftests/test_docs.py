"""The manual's links, lists and worked example stay true."""

import importlib
import re
from pathlib import Path

import pytest

from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.records.signatures import CATALOGUE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_every_capability_is_listed():
    section = REFERENCE.partition("## Capabilities")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([\w-]+)`", section, re.MULTILINE) == list(CAPABILITIES)


@pytest.mark.parametrize("module", ["testing", "plugin", "preflight", "explain"])
def test_every_public_name_is_listed(module):
    section = REFERENCE.partition("## The public API")[2].partition("\n## ")[0]
    names = importlib.import_module(f"trtllm_gate.{module}").__all__
    assert [name for name in names if not re.search(rf"`@?{name}\b", section)] == []


def test_the_catalogues_signatures_are_listed():
    section = REFERENCE.partition("## Signatures")[2].partition("\n## ")[0]
    assert [entry.id for entry in CATALOGUE if f"`{entry.id}`" not in section] == []


def test_the_code_names_only_pages_that_exist():
    folders = ("src", "tests", "fixtures", "perf", "tools", "benchmarks", "examples")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    texts = [path.read_text() for path in files if path.suffix in (".py", ".toml", ".yml")]
    named = {page for text in texts for page in re.findall(r"(?<![\w/])docs/[\w-]+\.md", text)}
    assert [page for page in sorted(named) if not (ROOT / page).exists()] == []


def test_the_worked_example_imports_names_that_exist():
    """It reads the modules, since those under fixtures/ import only beside a runtime."""
    page = (ROOT / "docs/contributing.md").read_text()
    imports = re.findall(r"^ +from (\S+) import (.*)", page, re.MULTILINE)
    assert imports
    for module, names in imports:
        base = ROOT if module.startswith("fixtures") else ROOT / "src"
        source = (base / f"{module.replace('.', '/')}.py").read_text()
        for name in names.split(", "):
            assert re.search(rf'^(def|class) {name}\b|^{name} =|"{name}"', source, re.MULTILINE)
