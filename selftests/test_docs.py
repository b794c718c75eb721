"""The manual's links, lists and worked example stay true."""

import importlib
import re
from pathlib import Path

import pytest

from trtllm_gate.records.releases import CAPABILITIES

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
