"""Reports, read back with parsers."""

from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt

TABLE = "tests/medusa/test_executor.py::test_medusa[medusa_table-batch{}]"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += "" if self.lasttag in ("style", "script") else data


def as_seen(texts):
    return [
        Page(texts["report.html"]).text,
        from_markdown(texts).text,
        "".join(ElementTree.fromstring(texts["junit.xml"]).itertext()),
        texts["terminal"],
    ]


def from_markdown(texts):
    return Page(MarkdownIt().enable("table").render(texts["report.md"]))
