"""Running an eventsourcing projection behind the log: in order, at least once, and on one node at a time."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from eventsourcing.persistence import Tracking
from eventsourcing.projection import Projection

from ledger.application import Ledger
from ledger.errors import Unavailable
from ledger.storage.tracking import Progress, Standing

TURN_SECONDS = 90.0
"""How long a holder may give no sign of life while work waits. One event must take well under this."""
_IDLE_SECONDS = 30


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
        self._watched: tuple[Standing, float] | None = None

    def start(self) -> None:
        """Begin to follow."""
        self._thread.start()

    def stop(self) -> None:
        """Finish the event in hand, and leave the turn to another node."""
        self._stopping.set()
        while self._thread.is_alive():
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
                logging.getLogger("verdict").warning("follower %s failed: %s", self.progress.name, error)

    def _step(self) -> float:
        """Do one section of the notification log, or wait for one. Returns how long to pause."""
        seen = self.progress.standing()
        if self._ledger.recorder.max_notification_id() in (None, seen.position):
            self._ledger.watch.wait(seen.position, _IDLE_SECONDS)
            return 0
        if not (self._is_free(seen) and self.progress.take(seen)):
            return min(1, self._turn_seconds / 3)
        log, began, tracking = self._ledger.notification_log, time.monotonic(), None
        for notification in log.select(seen.position + 1, log.section_size):
            tracking = Tracking(self._ledger.name, notification.id)
            self._projection.process_event(self._ledger.mapper.to_domain_event(notification), tracking)
            if self._stopping.is_set() or time.monotonic() - began > self._turn_seconds / 10:
                break
        # Events that the projection passed over are tracked once a section, since each write costs a flush to disk.
        if tracking and not self.progress.has_tracking_id(tracking.application_name, tracking.notification_id):
            self.progress.insert_tracking(tracking)
        return 0

    def _is_free(self, seen: Standing) -> bool:
        if seen.holder in ("", self.progress.holder):
            return True
        if self._watched is None or self._watched[0] != seen:
            self._watched = seen, time.monotonic()
        return time.monotonic() - self._watched[1] > self._turn_seconds
