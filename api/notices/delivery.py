"""Delivering notices. Each destination has a follower of its own, so one that fails holds up no other."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from eventsourcing.persistence import Tracking
from eventsourcing.projection import Projection

from api.notices.channels import ANSWER_SECONDS, Channel, open_channel
from api.notices.destinations import Destination
from api.schemas import DestinationView
from ledger.application import Ledger
from ledger.following import Follower
from ledger.storage.tracking import Progress
from ledger.view import View
from projections.notices import notices_of

TURN_SECONDS = 3 * ANSWER_SECONDS
_STOP_SECONDS = 2


class _Route(NamedTuple):
    destination: Destination
    channel: Channel
    follower: Follower

    def close(self) -> None:
        self.follower.stop(_STOP_SECONDS)
        self.channel.close()


class Deliveries:
    """One worker's part in delivery, from now until `close`. A destination that is new starts at the log's head."""

    def __init__(self, ledger: Ledger, destinations: Sequence[Destination], console: str) -> None:
        self._ledger = ledger
        self._routes = []
        for destination in destinations:
            channel = open_channel(destination)
            courier = partial(_Courier, ledger, destination, channel, console)
            follower = Follower(ledger, f"notices/{destination.name}", courier, ledger.view().position, TURN_SECONDS)
            self._routes.append(_Route(destination, channel, follower))
            follower.start()

    def standings(self) -> list[DestinationView]:
        """How far each destination has come, whichever node sends to it. This blocks."""
        rows = [(route.destination, route.follower.progress.turn()) for route in self._routes]
        view = self._ledger.view()
        return [
            DestinationView(
                name=destination.name,
                sheets=destination.scope.split(","),
                events=list(destination.types),
                position=row.position,
                behind=max(view.position - row.position, 0),
                waiting_since=view.event(row.position + 1).time if row.position < view.position else None,
                fault=row.fault or None,
            )
            for destination, row in rows
        ]

    def close(self) -> None:
        """Stop. A notice that a slow receiver has not answered yet will be sent again."""
        with ThreadPoolExecutor(len(self._routes) or 1) as together:
            list(together.map(_Route.close, self._routes))


class _Courier(Projection[Progress]):
    """It leaves tracking to the follower, which records one position for many notices."""

    def __init__(
        self, ledger: Ledger, destination: Destination, channel: Channel, console: str, progress: Progress
    ) -> None:
        super().__init__(progress)
        self._ledger, self._destination, self._channel, self._console = ledger, destination, channel, console
        self._log: View | None = None
        self._sent: set[str] = set()
        """Of the block in hand, in case a later notice of it fails."""

    def process_event(self, domain_event: Any, tracking: Tracking) -> None:
        if self._log is None or self._log.position < tracking.notification_id:
            self._log = self._ledger.view()
        for notice in notices_of(self._log, domain_event, self._destination.scope, self._console):
            if notice.type in self._destination.types and notice.id not in self._sent:
                self._channel.send(notice)
                self._sent.add(notice.id)
        self._sent.clear()
