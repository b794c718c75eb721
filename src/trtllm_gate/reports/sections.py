"""The order of a report: its sections, and in each one entry for the causes that share a remedy."""

from dataclasses import dataclass

from trtllm_gate.reports.groups import ChangeGroup, Standing
from trtllm_gate.reports.text import counted


@dataclass(frozen=True)
class Entry:
    groups: list[ChangeGroup]

    @property
    def remedy(self) -> str:
        return self.groups[0].words.remedy


@dataclass(frozen=True)
class Section:
    standing: Standing
    entries: list[Entry]

    @property
    def groups(self) -> list[ChangeGroup]:
        return [group for entry in self.entries for group in entry.groups]

    @property
    def leads(self) -> bool:
        """Whether a reader must see it before all else."""
        return self.standing in (Standing.ALREADY_BROKEN, Standing.BLOCKS, Standing.IN_DOUBT)

    @property
    def size(self) -> str:
        tests = len({change.test for group in self.groups for change in group.tests})
        causes = counted(len(self.groups), "cause")
        return f"{causes}, {counted(tests, 'test')}" if tests else causes


def sections_of(groups: list[ChangeGroup]) -> list[Section]:
    """A team's own services come first, then the gravest harm, then the most tests."""
    entries: dict[Standing, dict[object, list[ChangeGroup]]] = {each: {} for each in Standing}
    for number, group in enumerate(sorted(groups, key=_urgency)):
        entries[group.standing].setdefault(group.words.remedy or number, []).append(group)
    return [
        Section(standing, [Entry(groups) for groups in by_remedy.values()])
        for standing, by_remedy in entries.items()
        if by_remedy
    ]


def _urgency(group: ChangeGroup) -> tuple[bool, bool, int, int]:
    """What is wrong with a whole run may be the reason for all the rest."""
    whole_run = not group.places and not group.tests and group.standing is Standing.IN_DOUBT
    return not whole_run, not group.service, group.harm, -len(group.tests)
