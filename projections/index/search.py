"""Finding a filter's rows in the index, at a cost that follows the number of cohorts and not that of runs."""

import re
from collections.abc import Collection
from typing import Any

import msgspec

from ledger.domain.scopes import covers
from ledger.storage.database import Row, Session
from projections.index.tables import CROWD, IN_ORDER, Index, search_base
from projections.summary import RunFilter, Summary
from sheets.text import lower

_COLUMNS = ", ".join(Summary.__struct_fields__)
_decode = msgspec.json.Decoder().decode
_ROWS_AT_ONCE = 1_000
_MOST_MERGED = 100
"""An export, which goes oldest first and to the end, does better to read every row than to merge more cohorts."""
_GLANCE = 300
"""How many positions, for each row that is wanted, are worth reading before asking every cohort of a scope."""
_SURELY_LOWERED = re.compile("[ -hjl-~]+")
"""Text that every database finds in a lowered column. Only ASCII is sure, and other capitals lower to i and k."""

Terms = dict[str, Any]
"""SQL conditions, each with its one value, or with a tuple of several."""


class Search:
    """A search within one snapshot. It only narrows: `RunFilter.matches` decides.

    `stale_after` is the position that the list is of, if the index has moved on since. A row that changed later may
    have matched then, whatever it says now.
    """

    def __init__(
        self,
        session: Session,
        index: Index,
        chosen: RunFilter,
        slugs: Collection[str],
        stale_after: int | None,
        *,
        newest_first: bool,
    ) -> None:
        self._session, self._index, self._newest_first = session, index, newest_first
        self._direction = "DESC" if newest_first else "ASC"
        self._column, self._base = _search_key(chosen)
        self._of_scope = _scope_terms(chosen, slugs)
        self._of_cohorts = _cohort_terms(chosen, current=stale_after is None) | self._of_scope
        states = {"verdict": chosen.verdict, "review": chosen.review} if stale_after is not None else {}
        self._of_rows: Terms = {
            f"({name} = ? OR updated > {stale_after})": state for name, state in states.items() if state
        }
        if chosen.flagged is not None:
            changed = "" if stale_after is None else f" OR updated > {stale_after}"
            self._of_rows[f"({_holds('flagged')}{changed})"] = _encode(chosen.flagged)
        if values := [value for label in chosen.label if (value := _encode(label.rpartition("=")[2])[1:-1])]:
            self._of_rows[_holds("labels")] = max(values, key=len)
        if part := max(_SURELY_LOWERED.findall(lower(chosen.search or "")), key=len, default=""):
            self._of_rows[f"({_holds('lower(target)')} OR {_holds('lower(reference)')})"] = part, part

    def find(self, first: int, last: int, limit: int) -> list[Summary]:
        """The first rows between two positions. If they are fewer than `limit`, there are no more."""
        if glanced := self._glance(first, last, limit):
            return glanced
        nearest = None
        if self._of_cohorts or self._column != "cohort_key":
            nearest = self._nearest(first, last, limit)
        if nearest is None or (not self._newest_first and len(nearest) > _MOST_MERGED):
            rows = self._select("position", self._between("position", first, last), limit)
        else:
            rows = self._merge(nearest, first, last, limit)
        return list(map(_summary, rows))

    def _glance(self, first: int, last: int, limit: int) -> list[Summary] | None:
        """A busy scope fills a page from the latest rows, as quickly as if there were no scope."""
        if not (self._newest_first and self._column == "cohort_key" and self._of_cohorts == self._of_scope != {}):
            return None
        window = self._between("position", max(first, last - _GLANCE * limit), last)
        rows = self._select("position", window | self._of_scope, limit)
        return list(map(_summary, rows)) if len(rows) == limit else None

    def _merge(self, nearest: list[Row], first: int, last: int, limit: int) -> list[Row]:
        """Read a window of positions at a time. It ends where the first cohort has given its share of rows."""
        if len(nearest) == limit:
            first, last = self._up_to(nearest[-1][1], first, last)
        digests, rows = [digest for digest, _ in nearest], list[Row]()
        share = _ROWS_AT_ONCE // (len(digests) or 1) + 1
        while digests and len(rows) < limit:
            wanted = limit - len(rows)
            edge = self._edge(digests, first, last, min(share, wanted)) if digests[1:] else None
            window = (first, last) if edge is None else self._up_to(edge, first, last)
            keys = [self._base + digest for digest in digests]
            # Only a single key lets PostgreSQL read in order, and stop early.
            match: Terms = {f"{self._column} = ANY(?)": keys} if keys[1:] else {f"{self._column} = ?": keys[0]}
            rows += self._select(IN_ORDER, match | self._between(IN_ORDER, *window), wanted)
            if edge is None:
                break
            first, last = (first, edge - 1) if self._newest_first else (edge + 1, last)
            share *= 4
        return rows

    def _nearest(self, first: int, last: int, limit: int) -> list[Row]:
        """`(digest, position)` of the first row of each chosen cohort. Only the first few cohorts can be on a page."""
        position, values = self._nth(first, last, 1)
        where = " AND ".join(self._of_cohorts) or "true"
        found = f"SELECT digest, {position} AS nearest FROM {self._index.cohorts.name} AS cohort WHERE {where}"
        first_few = f"WHERE nearest IS NOT NULL ORDER BY nearest {self._direction} LIMIT ?"
        sql = f"WITH found AS MATERIALIZED ({found}) SELECT DISTINCT * FROM found {first_few}"
        return self._session.rows(sql, *values, *_values(self._of_cohorts), limit)

    def _up_to(self, edge: int, first: int, last: int) -> tuple[int, int]:
        return (edge, last) if self._newest_first else (first, edge)

    def _edge(self, digests: list[int], first: int, last: int, share: int) -> int | None:
        nth, values = self._nth(first, last, share)
        nearest = "max" if self._newest_first else "min"
        sql = f"SELECT {nearest}({nth}) FROM {self._index.cohorts.name} AS cohort WHERE digest = ANY(?)"
        edge: int | None = self._session.rows(sql, *values, digests)[0][0]
        return edge

    def _nth(self, first: int, last: int, count: int) -> tuple[str, list[Any]]:
        """A subquery for the position of a cohort's row of that rank, with its values."""
        terms = {f"{self._column} = cohort.digest + ?": self._base} | self._between(IN_ORDER, first, last)
        source = f"{self._index.summaries.name} WHERE {' AND '.join(terms)}"
        sql = f"(SELECT position FROM {source} ORDER BY {IN_ORDER} {self._direction} LIMIT 1 OFFSET ?)"
        return sql, [*_values(terms), count - 1]

    def _between(self, position: str, first: int, last: int) -> Terms:
        return {f"{position} >= ?": first, f"{position} <= ?": last} | self._of_rows

    def _select(self, position: str, terms: Terms, limit: int) -> list[Row]:
        source = f"{self._index.summaries.name} WHERE {' AND '.join(terms)}"
        sql = f"SELECT {_COLUMNS} FROM {source} ORDER BY {position} {self._direction} LIMIT ?"
        return self._session.rows(sql, *_values(terms), limit)


def _summary(row: Row) -> Summary:
    labels, flagged = row[-2:]
    return Summary(*row[:-2], labels and _decode(labels), _decode(flagged) if flagged else [])  # type: ignore[call-arg]


def _holds(column: str) -> str:
    """Whether a column holds some text, in words that both databases know."""
    return f"replace({column}, ?, '') != {column}"


def _encode(text: str) -> str:
    return msgspec.json.encode(text).decode()


def _search_key(chosen: RunFilter) -> tuple[str, int]:
    """The column to search, and what to add to a cohort's digest."""
    if chosen.target and chosen.reference:
        return "pair_key", search_base(chosen.target, chosen.reference)
    if chosen.target:
        return "target_key", search_base(chosen.target)
    return ("reference_key", search_base(chosen.reference)) if chosen.reference else ("cohort_key", 0)


def _values(terms: Terms) -> list[Any]:
    return [value for given in terms.values() for value in (given if isinstance(given, tuple) else [given])]


def _scope_terms(chosen: RunFilter, slugs: Collection[str]) -> Terms:
    """What a reader may see, in columns that both cohorts and rows have."""

    def among(scope: str | None) -> list[str]:
        return [slug for slug in slugs if covers(scope or "", slug)]

    terms: Terms = {} if chosen.within is None else {"sheet = ANY(?)": among(chosen.within)}
    if chosen.submitter is not None:
        senders = f"? IN (submitter, owner) OR joiners = '{CROWD}' OR {_holds('joiners')}"
        terms[f"(sheet = ANY(?) OR {senders})"] = among(chosen.any_submitter), chosen.submitter, chosen.submitter
    return terms


def _cohort_terms(chosen: RunFilter, *, current: bool) -> Terms:
    slug, _, version = (chosen.sheet or "").partition("@")
    terms: Terms = {
        "cohort.sheet = ?": slug or None,
        "cohort.version = ?": version or None,
        "has_target = ?": 0 if chosen.target == "" else None,
        "has_reference = ?": 0 if chosen.reference == "" else None,
        # Superseding is for good, so a run that was superseded at any earlier position still is.
        "superseded = ?": 1 if chosen.superseded else 0 if chosen.superseded is False and current else None,
    }
    if current:
        terms |= {"cohort.verdict = ?": chosen.verdict, "cohort.review = ?": chosen.review}
    return {term: value for term, value in terms.items() if value is not None}
