"""Choosing the sightings that evidence needs, and tying each to the evidence's own tree."""

import time
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import partial

import msgspec

from ledger.storage import log, sightings
from ledger.storage.database import Session, Source
from ledger.storage.sightings import Sighting
from ledger.tlog.merkle import prove_consistency, tree_root
from sheets.watching import charge

_PAGE = 200
_WAIT_SECONDS = 10
_ACTIVE_SECONDS = 90
"""A running server turns to each observer more often than this."""


class Sighted(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A tree that an outsider saw, with the consistency proof between it and the evidence's, whichever is smaller."""

    size: int
    root: bytes
    hashes: list[bytes]
    cosignature: str | None = None
    timestamp: bytes | None = None


class Sightings:
    """A ledger's sightings, for evidence under the checkpoint of one size."""

    def __init__(self, database: Source, size: int) -> None:
        self._database, self._size = database, size
        self._observers: list[str] = []
        if sightings.has_sightings(database):
            with database.session() as session:
                self._observers = [known.observer for known in sightings.standings(session)]

    def __bool__(self) -> bool:
        return bool(self._observers)

    def wait_for(self, position: int) -> None:
        """Give observers that are keeping up the few seconds that they need to reach an entry written just now."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._observers and time.monotonic() < deadline:
            with self._database.session() as session:
                behind = [known for known in sightings.standings(session) if known.size < position]
            if all(known.fault or abs(time.time() - known.tried) > _ACTIVE_SECONDS for known in behind):
                return
            charge(0)
            time.sleep(0.1)

    def seen_before(self, start: str, position: int) -> int:
        """The most entries, up to a position, that the observers who were active then had all seen before a time."""
        moment = int(datetime.fromisoformat(start).timestamp())
        with self._database.session() as session:
            active = [name for name in self._observers if sightings.first_sightings(session, name, position, 1)]
            found = [sightings.sighting_before(session, name, moment) for name in active]
        return min([position, *(sighting.size for sighting in found if sighting)])

    def of_entries(self, positions: Collection[int]) -> Iterator[Sighted]:
        """Each observer's first sighting of each of these entries."""
        for observer in self._observers:
            covered = 0
            for position in sorted(positions):
                if position > covered:
                    with self._database.session() as session:
                        found = sightings.first_sightings(session, observer, position, 1)
                        tied = self._tied(session, found)
                    yield from tied
                    covered = found[0].size if found else self._size

    def of_all_from(self, position: int) -> Iterator[Sighted]:
        """The same for every entry from a position on, and each observer's last word on this tree or an earlier one."""
        for observer in self._observers:
            covered = position - 1
            while covered < self._size:
                with self._database.session() as session:
                    firsts = []
                    for sighting in sightings.first_sightings(session, observer, covered + 1, _PAGE):
                        if covered < min(sighting.size, self._size):
                            firsts.append(sighting)
                            covered = sighting.size
                    tied = self._tied(session, firsts)
                yield from tied
                if not firsts:
                    break
            with self._database.session() as session:
                last = sightings.last_sighting(session, observer, self._size)
                tied = self._tied(session, [last] if last else [])
            yield from tied

    def _tied(self, session: Session, found: list[Sighting]) -> list[Sighted]:
        # On a busy ledger, the first checkpoint that anyone saw of an entry may be later than the evidence's.
        head = log.read_head(session).size
        read = partial(log.read_nodes, session, head)
        return [
            Sighted(
                sighting.size,
                tree_root(sighting.size, read),
                prove_consistency(min(sighting.size, self._size), max(sighting.size, self._size), read),
                cosignature=sighting.proof.decode(errors="replace") if sighting.kind == "cosignature" else None,
                timestamp=sighting.proof if sighting.kind == "timestamp" else None,
            )
            for sighting in found
            if 0 < sighting.size <= head
        ]
