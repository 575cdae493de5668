"""Sightings: the cosignatures and timestamps that outsiders have given for the log's checkpoints.

An observer is a witness, known by its key's label, or a timestamp authority. Nothing here is trusted, and nothing is
part of the log: a sighting counts only once a verifier has checked it. The root that was seen is not stored, since it
is the tree's at that size.
"""

from datetime import UTC, datetime
from typing import Literal

import msgspec

from ledger.domain.times import format_time
from ledger.storage.database import KEEP, Database, Session, Source, Table

Kind = Literal["cosignature", "timestamp"]

SIGHTINGS = Table(
    "sightings",
    {"observer": "text", "size": "int", "time": "int", "kind": "text", "proof": "bytes"},
    key=("observer", "size", "time"),
    indexes={"time": "(observer, time)"},
)
OBSERVERS = Table("observers", {"observer": "text", "tried": "float", "fault": "text"}, key=("observer",))
"""When any server process last turned to each observer, and what went wrong if something did."""
TABLES = (SIGHTINGS, OBSERVERS)

_RECENT_SECONDS = 3_600
_SLOT_SECONDS: dict[Kind, int] = {"cosignature": 300, "timestamp": 900}
"""Of sightings that are no longer recent, the last in each slot stays. A timestamp is thirty times as large."""


class Sighting(msgspec.Struct, frozen=True, gc=False):
    """An observer's proof that it had seen the tree of this size by this time, in seconds since 1970."""

    observer: str
    size: int
    time: int
    kind: Kind
    proof: bytes


class Standing(msgspec.Struct, frozen=True):
    """How far an observer has got. Before its first sighting, size and time are 0."""

    observer: str
    tried: float = 0
    fault: str = ""
    size: int = 0
    time: int = 0


_SELECT = "SELECT observer, size, time, kind, proof FROM sightings WHERE observer = ? AND "


def as_time(seconds: int) -> str:
    """An observer's time as ledger time."""
    return format_time(datetime.fromtimestamp(seconds, UTC))


def has_sightings(database: Source) -> bool:
    """Whether the tables are there. A ledger that no server of this release has opened lacks them."""
    return SIGHTINGS.name in database.table_names()


def standing(session: Session, observer: str) -> Standing:
    """An observer's last try and last sighting."""
    tried = session.rows("SELECT tried, fault FROM observers WHERE observer = ?", observer) or [(0, "")]
    last = "SELECT size, time FROM sightings WHERE observer = ? ORDER BY size DESC, time DESC LIMIT 1"
    (when, fault), (size, time) = tried[0], (session.rows(last, observer) or [(0, 0)])[0]
    return Standing(observer, when, fault, size, time)


def standings(session: Session) -> list[Standing]:
    """The same for every observer that was ever tried."""
    return [standing(session, name) for (name,) in session.rows("SELECT observer FROM observers ORDER BY observer")]


def claim_turn(database: Database, known: Standing, now: float) -> bool:
    """Take the next turn with an observer, unless another process has since `known` was read."""
    with database.session("write") as session:
        claimed = session.rows(
            "INSERT INTO observers VALUES (?, ?, '') ON CONFLICT (observer) DO UPDATE SET tried = excluded.tried "
            "WHERE observers.tried = ? RETURNING observer",
            known.observer,
            now,
            known.tried,
        )
    return bool(claimed)


def note_fault(session: Session, observer: str, fault: str) -> None:
    """Say what went wrong in an observer's last turn, or with no words that nothing did."""
    session.rows("UPDATE observers SET fault = ? WHERE observer = ? AND fault <> ?", fault, observer, fault)


def add_sighting(session: Session, sighting: Sighting) -> None:
    """Keep a sighting, and drop those that add little: the table grows with time, and not with the log."""
    observer, slot = sighting.observer, _SLOT_SECONDS[sighting.kind]
    before = standing(session, observer)
    session.insert(OBSERVERS, [(observer, 0.0, "")], KEEP)
    session.insert(SIGHTINGS, [msgspec.structs.astuple(sighting)], KEEP)
    # A quiet log is cosigned again and again. The first says when it was seen, and the last that nothing followed.
    session.rows(
        "DELETE FROM sightings WHERE observer = ? AND size = ? AND time < ? "
        "AND time > (SELECT min(time) FROM sightings WHERE observer = ? AND size = ?)",
        *(observer, sighting.size, sighting.time, observer, sighting.size),
    )
    start, stop = ((time - _RECENT_SECONDS) // slot * slot for time in (before.time, sighting.time))
    if start < stop:
        session.rows(
            "DELETE FROM sightings WHERE observer = ? AND time >= ? AND time < ? AND EXISTS ("
            "SELECT 1 FROM sightings later WHERE later.observer = sightings.observer AND later.size > sightings.size "
            f"AND later.time >= sightings.time AND later.time < (sightings.time / {slot} + 1) * {slot})",
            *(observer, start, stop),
        )


def first_sightings(session: Session, observer: str, size: int, limit: int) -> list[Sighting]:
    """An observer's first sightings of trees of at least this size."""
    rows = session.rows(f"{_SELECT} size >= ? ORDER BY size, time LIMIT ?", observer, size, limit)
    return [Sighting(*row) for row in rows]


def last_sighting(session: Session, observer: str, size: int) -> Sighting | None:
    """An observer's last sighting of a tree of at most this size."""
    rows = session.rows(f"{_SELECT} size <= ? ORDER BY size DESC, time DESC LIMIT 1", observer, size)
    return Sighting(*rows[0]) if rows else None


def sighting_before(session: Session, observer: str, time: int) -> Sighting | None:
    """An observer's last sighting before a time."""
    rows = session.rows(f"{_SELECT} time < ? ORDER BY time DESC, size DESC LIMIT 1", observer, time)
    return Sighting(*rows[0]) if rows else None
