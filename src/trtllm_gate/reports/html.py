"""`report.html`: one file, with nothing to fetch. Only its filter by text needs a script."""

import base64
import difflib
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import groupby

import jinja2
from markupsafe import Markup

from trtllm_gate import __version__
from trtllm_gate.records.run import SIMULATOR, Run
from trtllm_gate.records.summary import identity, issue_status, outcome_counts
from trtllm_gate.reports.evidence import log_of, rerun_command
from trtllm_gate.reports.groups import ChangeGroup
from trtllm_gate.reports.matrix import STATES, by_area
from trtllm_gate.reports.mends import Mend
from trtllm_gate.reports.overview import COLUMNS
from trtllm_gate.reports.report import Report, describe
from trtllm_gate.reports.text import clean, counted, web_link
from trtllm_gate.reports.waivers import waiver_lines
from trtllm_gate.verdict.changes import Effect
from trtllm_gate.verdict.ratios import CONFIDENCE

_MOST_COLUMNS = 8  # a wider matrix is continued in another table
_HELPERS = (counted, describe, issue_status, log_of, rerun_command, waiver_lines, web_link)
_FIXED = "fixed"


class Filters:
    """The choices of area and effect. Each is a CSS class, which all items that fit it have."""

    def __init__(self, report: Report) -> None:
        self.places = {row.name: f"a{number}" for number, row in enumerate(report.overview)}
        self.effects = {name: f"e-{name}" for name in (*(it.value for it in Effect), _FIXED)}
        self.classes = [*self.places.values(), *self.effects.values()]

    def of_groups(self, groups: list[ChangeGroup]) -> str:
        """What concerns the whole run concerns every area."""
        places = (place for group in groups for place in group.places or self.places)
        return self._classes(places, (group.first.effect.value for group in groups))

    def of_mends(self, mends: list[Mend]) -> str:
        return self._classes((place for mend in mends for place in mend.places), [_FIXED])

    def of_area(self, name: str) -> str:
        return self._classes([name or "other"], self.effects)

    def _classes(self, places: Iterable[str], effects: Iterable[str]) -> str:
        names = {self.places[it] for it in places if it in self.places}
        return " ".join(sorted(names | {self.effects[effect] for effect in effects}))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: clean(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {helper.__name__: helper for helper in _HELPERS}
    return environment.get_template("report.html")


def render(report: Report) -> str:
    script = (files(__package__) / "templates" / "filter.js").read_text("utf-8")
    return _template().render(
        report=report,
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        filters=Filters(report),
        release=_release,
        COLUMNS=COLUMNS,
        marked=_marked,
        version=__version__,
        anchors=_anchors(report),
        areas=by_area(report.matrix),
        facts=_facts(report.baseline.run, report.candidate.run),
        STATES=STATES,
        MOST_COLUMNS=_MOST_COLUMNS,
        CONFIDENCE=CONFIDENCE,
    )


def _release(run: Run) -> str:
    return run.runtime.version if run.runtime and run.kind != SIMULATOR else run.target


def _anchors(report: Report) -> dict[str, tuple[int, ChangeGroup]]:
    """For each test, a number and the gravest of its groups."""
    anchors: dict[str, tuple[int, ChangeGroup]] = {}
    for group in report.groups:
        for change in group.tests:
            anchors.setdefault(change.test, (len(anchors), group))
    return anchors


def _marked(text: str, other: str) -> Markup:
    """`text`, with the words that `other` does not have in that place highlighted."""
    words = clean(text).split()
    edits = difflib.SequenceMatcher(None, words, clean(other).split()).get_opcodes()
    return Markup(" ").join(
        Markup("{}" if edit == "equal" else "<mark>{}</mark>").format(" ".join(words[start:end]))
        for edit, start, end, _, _ in edits
        if start < end
    )


def _facts(*runs: Run) -> dict[str, list[str]]:
    sides = [_facts_of(run) for run in runs]
    names = dict.fromkeys(name for facts in sides for name in facts)
    return {name: [facts.get(name, "") for facts in sides] for name in names}


def _facts_of(run: Run) -> dict[str, str]:
    facts = {"runtime": identity(run), "tests": outcome_counts(run), "target": run.target}
    facts |= {"started": run.started, "suite": run.suite}
    facts |= {f"service {name}": service.command for name, service in run.services.items()}
    if runtime := run.runtime:
        facts |= {"version": runtime.version, "GPU": runtime.gpu, **runtime.versions}
        facts["capabilities"] = ", ".join(sorted(runtime.capabilities))
        facts["kind"] = runtime.kind
    details = {item for attempt in run.decisive().values() for item in attempt.details.items()}
    for name, items in groupby(sorted(details), lambda item: item[0]):
        facts[name] = ", ".join(value for _, value in items)
    return facts
