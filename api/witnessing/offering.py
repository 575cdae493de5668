"""Offering the log's head to observers, off the write path.

Each server process has a thread for each observer, so a slow one delays no other. The processes take turns through
the database: however many there are, an observer is asked once in its `pause`.
"""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Thread

import httpx

from api.witnessing.observers import PATIENCE_SECONDS, Observer
from ledger.application import Ledger
from ledger.errors import Unavailable, Unproven
from ledger.storage import log, sightings
from ledger.storage.sightings import Sighting, Standing
from ledger.tlog.checkpoints import parse_checkpoint
from ledger.tlog.merkle import tree_root
from ledger.view import View
from sheets.errors import VerdictError

_POLL_SECONDS = 0.5
_RENEWAL_SECONDS = 60
_CLOCK_SECONDS = 300
_log = logging.getLogger("verdict")


class Offering:
    """The threads that keep observers up to date, from now until `close`."""

    def __init__(self, ledger: Ledger, observers: Sequence[Observer]) -> None:
        self._ledger, self._observers = ledger, observers
        self._closing = Event()
        # From the first request on, an export must know that these observers are worth waiting for.
        for observer, (_, known) in zip(observers, self.standings(), strict=True):
            if time.time() - known.tried > _RENEWAL_SECONDS:
                sightings.claim_turn(ledger.database, known, time.time() - observer.pause)
        self._threads = [Thread(target=self._follow, args=(each,), name="offering", daemon=True) for each in observers]
        for thread in self._threads:
            thread.start()

    def standings(self) -> list[tuple[str, Standing]]:
        """Each observer's name, and how far any node has got with it. This blocks."""
        if not self._observers:
            return []
        with self._ledger.database.session() as session:
            return [(observer.name, sightings.standing(session, observer.id)) for observer in self._observers]

    def close(self) -> None:
        """Make a last offer, so that the last writes are not first seen at the next start."""
        self._closing.set()
        deadline = time.monotonic() + PATIENCE_SECONDS + 1
        for thread in self._threads:
            thread.join(deadline - time.monotonic())

    def _follow(self, observer: Observer) -> None:
        with httpx.Client() as http:
            last = False
            while not last:
                last = self._closing.wait(_POLL_SECONDS)
                try:
                    with suppress(Unavailable):  # The database has logged its own fault.
                        self._take_turn(http, observer, last=last)
                except Exception:
                    _log.exception("the offer to %s failed", observer.name)
                    self._closing.wait(observer.pause)

    def _take_turn(self, http: httpx.Client, observer: Observer, *, last: bool) -> None:
        database = self._ledger.database
        with database.session() as session:
            known, size = sightings.standing(session, observer.id), log.read_head(session).size
        now = time.time()
        # A turn that lies ahead was taken on a node with another clock, and must not hold this one up for long.
        waited = abs(now - known.tried)
        moved = known.size != size
        due = moved if last else waited >= (observer.pause if moved else _RENEWAL_SECONDS)
        if due and sightings.claim_turn(database, known, now) and (moved or observer.renews):
            offer(self._ledger, http, observer, known)


def offer(ledger: Ledger, http: httpx.Client, observer: Observer, known: Standing) -> None:
    """Offer the head once, and keep the sighting or the fault."""
    view, sighting, fault = ledger.view(), None, ""
    try:
        sighting = observer.ask(http, view, known.size)
        _check_still_ours(view, sighting)
        if abs(apart := sighting.time - ledger.clock().timestamp()) > _CLOCK_SECONDS:
            fault = f"its clock is {abs(apart) / 60:,.0f} minutes {'ahead of' if apart > 0 else 'behind'} the ledger's"
    except VerdictError as error:
        sighting, fault = None, str(error)
    if fault and fault != known.fault:
        _log.warning("%s: %s", observer.name, fault)
    if sighting or fault != known.fault:
        with ledger.database.session("write") as session:
            if sighting:
                sightings.add_sighting(session, sighting)
            sightings.note_fault(session, observer.id, fault)


def _check_still_ours(offered: View, sighting: Sighting) -> None:
    """A failover may have lost the offered entries. Their sighting would then read as a forgery for ever."""
    view, signed = offered.ledger.view(), parse_checkpoint(offered.head.checkpoint)
    if view.head.size < sighting.size or tree_root(signed.size, view.nodes) != signed.root:
        raise Unproven("the log no longer holds what was offered")
