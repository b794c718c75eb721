"""A service's requests, grouped by what they use, and the few that stand for them all."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trtllm_gate.services.features import LENGTHS
from trtllm_gate.services.request_file import SavedRequest, read_requests

MOST_GROUPS = 24
"""Beyond these, a group is replayed only if it uses something that none of them does."""
MOST_REQUESTS = 100


@dataclass
class Group:
    """Requests that use the same things."""

    first: SavedRequest
    longest: SavedRequest
    count: int = 0


@dataclass(frozen=True)
class Traffic:
    path: Path
    groups: dict[frozenset[str], Group]
    sample: list[SavedRequest]
    """The requests to replay, in the order of the file."""

    @property
    def count(self) -> int:
        return sum(group.count for group in self.groups.values())

    @property
    def features(self) -> frozenset[str]:
        return frozenset().union(*self.groups)

    def first_using(self, feature: str) -> SavedRequest | None:
        return next((it.first for it in self.groups.values() if feature in it.first.features), None)


@cache
def read_traffic(path: Path) -> Traffic:
    """The sample has each group's first and longest request, and each number's extremes."""
    groups: dict[frozenset[str], Group] = {}
    lowest: dict[str, SavedRequest] = {}
    highest: dict[str, SavedRequest] = {}
    for request in read_requests(path):
        group = groups.get(request.features)
        if group is None:
            group = groups[request.features] = Group(request, request)
        group.count += 1
        if request.size > group.longest.size:
            group.longest = request
        for name, value in request.body.items():
            if type(value) in (int, float) and name not in LENGTHS:
                if value < lowest.setdefault(name, request).body[name]:
                    lowest[name] = request
                if value > highest.setdefault(name, request).body[name]:
                    highest[name] = request
    chosen = _chosen(groups.values())
    by_need = [
        *(group.first for group in chosen),
        *lowest.values(),
        *highest.values(),
        *(group.longest for group in chosen),
    ]
    sample = list(dict.fromkeys(by_need))[:MOST_REQUESTS]
    return Traffic(path, groups, sorted(sample, key=lambda it: (it.line, it.position)))


def _chosen(groups: Iterable[Group]) -> list[Group]:
    """First enough groups to use every feature, and then the largest of the others."""
    needed: list[Group] = []
    others: list[Group] = []
    covered: set[str] = set()
    for group in sorted(groups, key=lambda group: -group.count):
        (others if group.first.features <= covered else needed).append(group)
        covered |= group.first.features
    return needed + others[: max(0, MOST_GROUPS - len(needed))]
