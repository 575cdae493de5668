"""Running an eventsourcing projection behind the log: in order, at least once, and on one node at a time."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from threading import Event, Thread

from eventsourcing.persistence import Tracking
from eventsourcing.projection import Projection

from ledger.application import Ledger
from ledger.errors import Unavailable
from ledger.storage.tracking import Progress, Turn
from sheets.errors import VerdictError

TURN_SECONDS = 90.0
"""How long a holder may give no sign of life while work waits. One event must take well under this."""
_IDLE_SECONDS = 30
_GATHERING_SECONDS = 0.1
"""The pause at the end of the log. Without it a busy ledger would pay two more flushes for each of its commits."""


class Follower:
    """Every node may run the same one, in a thread. A new name begins after the position `start`.

    An event that raises is tried again, after longer and longer pauses, and holds up only this follower.
    """

    def __init__(
        self,
        ledger: Ledger,
        name: str,
        projection: Callable[[Progress], Projection[Progress]],
        start: int = 0,
        turn_seconds: float = TURN_SECONDS,
    ) -> None:
        self.progress = Progress(ledger.database, name, start)
        self.fault: Exception | None = None
        """Why the last try failed, until one succeeds."""
        self._ledger = ledger
        self._projection = projection(self.progress)
        self._turn_seconds = turn_seconds
        self._stopping = Event()
        self._thread = Thread(target=self._follow, name=f"follower {name}", daemon=True)
        self._watched: tuple[Turn, float] | None = None

    def start(self) -> None:
        """Begin to follow."""
        self._thread.start()

    def stop(self, seconds: float = inf) -> None:
        """Finish the event in hand, or wait so long for it, and leave the turn to another node."""
        self._stopping.set()
        deadline = time.monotonic() + seconds
        while self._thread.is_alive() and time.monotonic() < deadline:
            self._ledger.watch.wake()
            self._thread.join(0.1)
        with suppress(Unavailable):
            self.progress.release()

    def _follow(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = self._step()
                self.fault = None
            except Exception as error:
                self.fault, pause = error, min(max(2 * pause, 0.25), self._turn_seconds / 3)
                self._report(error)

    def _report(self, error: Exception) -> None:
        """The message of an error that nobody foresaw may hold content, so only its kind is kept."""
        if self._stopping.is_set():
            return
        foreseen = isinstance(error, VerdictError)
        cause = str(error) if foreseen else type(error).__name__
        logging.getLogger("verdict").warning("follower %s failed: %s", self.progress.name, cause, exc_info=not foreseen)
        with suppress(Unavailable):
            self.progress.note_fault(cause)

    def _step(self) -> float:
        """Do one section of the notification log, or wait for one. Returns how long to pause."""
        seen = self.progress.turn()
        if self._ledger.recorder.max_notification_id() in (None, seen.position):
            self._ledger.watch.wait(seen.position, _IDLE_SECONDS)
            return 0
        if not (self._is_free(seen) and self.progress.take(seen)):
            return min(1, self._turn_seconds / 3)
        log, began, done = self._ledger.notification_log, time.monotonic(), None
        section = log.select(seen.position + 1, log.section_size)
        try:
            for notification in section:
                tracking = Tracking(self._ledger.name, notification.id)
                self._projection.process_event(self._ledger.mapper.to_domain_event(notification), tracking)
                done = tracking
                if self._stopping.is_set() or time.monotonic() - began > self._turn_seconds / 10:
                    break
        finally:
            # What the projection did not track is tracked once a section, since each write costs a flush to disk.
            if done and not self.progress.has_tracking_id(done.application_name, done.notification_id):
                self.progress.insert_tracking(done)
        return _GATHERING_SECONDS if len(section) < log.section_size else 0

    def _is_free(self, seen: Turn) -> bool:
        if seen.holder in ("", self.progress.holder):
            return True
        if self._watched is None or self._watched[0] != seen:
            self._watched = seen, time.monotonic()
        return time.monotonic() - self._watched[1] > self._turn_seconds
