"""Dashboard figures. They come from the tallies, so their cost follows the days shown, not the number of runs."""

from collections import Counter

import msgspec

from ledger.storage.log import read_head
from ledger.view import View
from projections.index.tables import FLAGGED, index_of


class FlaggedRule(msgspec.Struct, frozen=True):
    """A rule, and how many runs it flagged."""

    sheet: str
    rule: str
    label: str
    runs: int


class Overview(msgspec.Struct, frozen=True):
    """Runs by the day they were submitted, as they stand now."""

    days: dict[str, dict[str, int]]
    """For each day that has runs, how many have each verdict."""
    most_flagged: list[FlaggedRule]
    reviews: dict[str, int]
    """How many runs of any day, superseded ones aside, stand at each review."""


def overview(view: View, since_day: str, most_rules: int = 10) -> Overview:
    """The figures of the view's sheets, from a day on."""
    slugs = list(view.registry.sheets)
    with view.ledger.database.session("snapshot") as session:
        table = index_of(read_head(session).index_generation).tallies.name
        total = f"CAST(sum(runs) AS bigint) FROM {table} WHERE runs > 0 AND sheet = ANY(?)"
        states = session.rows(
            f"SELECT day, state, {total} AND state != ? GROUP BY day, state ORDER BY day", slugs, FLAGGED
        )
        flags = session.rows(
            f"SELECT sheet, version, scoring, rule, {total} AND state = ? AND day >= ? GROUP BY 1, 2, 3, 4",
            slugs,
            FLAGGED,
            since_day,
        )
    days: dict[str, Counter[str]] = {}
    reviews: Counter[str] = Counter()
    for day, state, runs in states:
        verdict, review, standing = state.split()
        if day >= since_day:
            days.setdefault(day, Counter())[verdict] += runs
        if standing == "current":
            reviews[review] += runs
    sheets = view.ledger.view().registry.sheets
    flagged: Counter[tuple[str, str]] = Counter()
    labels = {}
    for slug, version, scoring, place, runs in flags:
        rule = sheets[slug][version].under(scoring).rules[place]
        flagged[slug, rule.id] += runs
        labels[slug, rule.id] = rule.label
    most = [FlaggedRule(*key, labels[key], runs) for key, runs in flagged.most_common(most_rules)]
    return Overview({day: dict(verdicts) for day, verdicts in days.items()}, most, dict(reviews))
