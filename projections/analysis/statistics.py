"""Verdicts, scores, most-flagged rules and time to approval, for groups of runs."""

from array import array
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime
from statistics import fmean, median
from typing import get_args

import msgspec

from ledger.domain.events import RunSubmitted
from ledger.domain.labels import labels_of
from ledger.domain.run import Run
from ledger.domain.times import date_of
from ledger.view import View
from projections.index.listing import each_batch
from projections.index.overview import FlaggedRule
from projections.report import assessment_of
from projections.scoring import Verdict
from projections.summary import RunFilter
from sheets.errors import Invalid, TooLarge, quoted

MOST_GROUPS = 10_000
_MOST_RULES = 10

GROUPINGS: dict[str, Callable[[RunSubmitted], str | None]] = {
    "day": lambda run: date_of(run.time),
    "week": lambda run: f"{date.fromisoformat(date_of(run.time)):%G-W%V}",
    "month": lambda run: run.time[:7],
    "quarter": lambda run: f"{run.time[:4]}-Q{(int(run.time[5:7]) + 2) // 3}",
    "year": lambda run: run.time[:4],
    "sheet": lambda run: run.sheet,
    "target": lambda run: run.target,
}


class Spread(msgspec.Struct, frozen=True):
    """The values of those runs that have one."""

    runs: int
    least: float
    median: float
    mean: float
    most: float


class Group(msgspec.Struct, frozen=True):
    """The runs that share a `key`. It is null for those with no target or no such label, and in the total."""

    key: str | None
    runs: int
    verdicts: dict[Verdict, int]
    score: Spread | None
    seconds_to_approval: Spread | None
    """From submission to the approval that made the quorum, for runs that stand approved."""
    most_flagged: list[FlaggedRule]


class Statistics(msgspec.Struct, frozen=True):
    """The chosen runs as they stood at `position`. Periods are in UTC, by the time of submission."""

    filter: RunFilter
    by: str
    position: int
    total: Group
    groups: list[Group]


def statistics(view: View, chosen: RunFilter, by: str) -> Statistics:
    """Group the chosen runs by one of `GROUPINGS`, or by `label:NAME`."""
    key_of, total = _grouping(by), _Sums()
    groups: dict[str | None, _Sums] = {}
    for batch in each_batch(view, chosen):
        for run in batch:
            if (key := key_of(run.submitted)) not in groups:
                groups[key] = _Sums()
            groups[key].add(run)
            total.add(run)
        if len(groups) > MOST_GROUPS:
            raise TooLarge(f"there are more than {MOST_GROUPS:,} groups; choose fewer runs", "by")
    keys = sorted(groups, key=lambda key: (key is None, key))
    return Statistics(chosen, by, view.position, total.group(None), [groups[key].group(key) for key in keys])


def _grouping(by: str) -> Callable[[RunSubmitted], str | None]:
    kind, _, name = by.partition(":")
    if kind == "label" and name:
        return lambda run: labels_of(run.labels).get(name)
    if by not in GROUPINGS:
        raise Invalid(f"{quoted(by)} is not one of {', '.join(GROUPINGS)} or label:NAME", "by")
    return GROUPINGS[by]


class _Sums:
    def __init__(self) -> None:
        self.verdicts = dict.fromkeys(get_args(Verdict), 0)
        self.scores, self.waits = array("d"), array("d")
        self.flagged: Counter[tuple[str, str]] = Counter()
        self.labels: dict[tuple[str, str], str] = {}

    def add(self, run: Run) -> None:
        assessment = assessment_of(run)
        self.verdicts[assessment.verdict(run.review)] += 1
        if assessment.score is not None:
            self.scores.append(assessment.score)
        if run.review == "approved":
            times = sorted(decision.time for decision in run.approvals())
            approved = datetime.fromisoformat(times[run.sheet.approval.quorum - 1])
            self.waits.append((approved - datetime.fromisoformat(run.submitted.time)).total_seconds())
        for rule in assessment.flagged_rules:
            self.flagged[run.sheet.slug, rule] += 1
            self.labels[run.sheet.slug, rule] = run.sheet.by_id[rule].label

    def group(self, key: str | None) -> Group:
        most = [FlaggedRule(*rule, self.labels[rule], runs) for rule, runs in self.flagged.most_common(_MOST_RULES)]
        return Group(key, sum(self.verdicts.values()), self.verdicts, _spread(self.scores), _spread(self.waits), most)


def _spread(values: "array[float]") -> Spread | None:
    return Spread(len(values), min(values), median(values), fmean(values), max(values)) if values else None
