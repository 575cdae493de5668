"""The geometry of the charts. Horizontal places are percentages of the width, so that text never stretches."""

from collections import Counter
from datetime import date, timedelta
from typing import NamedTuple, get_args

from projections.analysis.comparison import Delta
from projections.analysis.history import History
from projections.scoring import Verdict
from projections.summary import Summary
from sheets.language.wording import Band, bands
from sheets.model import Rule

_LEAST_COLUMNS = 12


class Column(NamedTuple):
    """The runs of a day or a week, by verdict."""

    first: date
    last: date
    counts: Counter[str]


class Mix(NamedTuple):
    """Columns from oldest to newest, the top of their axis, and the sum of each verdict."""

    columns: list[Column]
    top: int
    totals: dict[str, int]


class Scale(NamedTuple):
    """A miss among its rule's bands. Each band is drawn equally wide, so that a narrow tolerance stays legible."""

    bands: list[tuple[Band, float, float]]
    miss: float


class Point(NamedTuple):
    """A run on a trend. `joined` is the point that the line comes from, unless it is broken here."""

    run: Summary
    x: float
    value: float | None
    joined: "Point | None"
    new_scope: bool


def verdict_mix(days: dict[str, dict[str, int]], today: date, span: int) -> Mix:
    """A column for each day, or each week of a long span. Empty ones before the first run are left out."""
    step, earliest, columns = 1 if span <= 31 else 7, today - timedelta(span - 1), []
    for back in range(0, span, step):
        covered = [day for offset in range(step) if (day := today - timedelta(back + offset)) >= earliest]
        counts = sum((Counter(days.get(day.isoformat(), {})) for day in covered), Counter[str]())
        columns.append(Column(covered[-1], covered[0], counts))
    while len(columns) > _LEAST_COLUMNS and not columns[-1].counts:
        columns.pop()
    tallest = max(4, *(column.counts.total() for column in columns))
    unit = 4 * 10 ** max(len(str(tallest)) - 2, 0)
    totals = {verdict: sum(column.counts[verdict] for column in columns) for verdict in get_args(Verdict)}
    return Mix(columns[::-1], -(-tallest // unit) * unit, totals)


def miss_scale(rule: Rule, miss: float) -> Scale:
    """Where a relative miss falls."""
    declared = bands(rule)
    edges = [band.start for band in declared if band.least_amount is None]
    edges.append(max(2 * edges[-1], 1.25 * min(miss, 1e9), 0.01))

    def place(value: float) -> float:
        for index, end in enumerate(edges[1:]):
            if edges[index] <= value < end:
                return round(100 * (index + (value - edges[index]) / (end - edges[index])) / (len(edges) - 1), 2)
        return 100

    return Scale([(band, place(band.start), place(band.end) if band.end else 100) for band in declared], place(miss))


def trend(history: History, deltas: dict[str, Delta], headline: str) -> list[Point]:
    """The points of a target's trend. A line joins two only where a comparison of them gives a delta."""
    total = sum(len(segment.runs) for segment in history.segments)
    points: list[Point] = []
    for segment in history.segments:
        for place, run in enumerate(segment.runs):
            value = run.readiness if headline == "readiness" else run.score
            joined = points[-1] if place and getattr(deltas[run.id], headline) is not None else None
            x = round(100 * (len(points) + 0.5) / total, 2)
            points.append(Point(run, x, value, joined, bool(segment.reasons) and not place))
    return points
