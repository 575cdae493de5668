"""One server process: its ledger, write queue and capacity."""

from collections.abc import Sequence
from functools import partial

from api.notices.delivery import Deliveries
from api.notices.destinations import Destination
from api.service.capacity import Capacity
from api.service.decider import Decider
from api.service.queries import Queries
from api.service.wiring import shown_slots
from api.witnessing.observers import Observer
from api.witnessing.offering import Offering
from ledger.application import Ledger
from ledger.domain.access import Caller, authenticate, check_credential, require
from ledger.domain.events import Role
from ledger.domain.misdating import presumed_now
from ledger.domain.registry import Registry
from ledger.errors import Forbidden, Unauthenticated, Unavailable
from ledger.view import View
from ledger.write.queue import WriteQueue


class Node:
    """A ledger with its write queue. `standby` is the same ledger on a replica, for long reads."""

    def __init__(
        self,
        ledger: Ledger,
        standby: Ledger | None = None,
        observers: Sequence[Observer] = (),
        destinations: Sequence[Destination] = (),
        console_url: str = "",
    ) -> None:
        self.ledger = ledger
        self.queue = WriteQueue(partial(ledger.commit, shown=shown_slots))
        self.decider = Decider()
        self.stopping = False
        self._standby = standby
        self.capacity = Capacity()
        self.lanes = self.capacity.lanes
        self.offering = Offering(ledger, observers)
        self.deliveries = Deliveries(ledger, destinations, console_url)

    async def admit(self, secret: str, roles: tuple[Role, ...]) -> Caller:
        """The caller of a write, who has one of these roles if any are named.

        A yes comes from memory, since the writer checks again under the lock. A no is confirmed with the database.
        """
        try:
            return self._admit(self.ledger.registry, secret, roles)
        except (Unauthenticated, Forbidden):
            return self._admit((await self.lanes.quick.run(self.ledger.view)).registry, secret, roles)

    def queries(self, credential: Caller | str) -> Queries:
        """The reads of a caller, or of a token's holder, on the ledger as it stands. This blocks."""
        view = self.ledger.view()
        self.ledger.withdrawals.refuse_if_undone()
        now = presumed_now(view.head.time, self.ledger.clock())
        caller = authenticate(view.registry, credential, now) if isinstance(credential, str) else credential
        return Queries(view, check_credential(view.registry, caller, now), self._standby)

    def check_ready(self) -> View:
        """Raise unless this node could take a write. This blocks."""
        if self.stopping:
            raise Unavailable("the server is stopping")
        return self.ledger.check_writable()

    def stop(self) -> None:
        """Stop being ready, and end the streams that follow the log."""
        self.stopping = True
        self.ledger.watch.wake()

    async def close(self) -> None:
        """Commit the writes that wait, then close the ledger."""
        await self.queue.close()
        await self.decider.close()
        self.deliveries.close()
        self.offering.close()
        self.lanes.close()
        for ledger in filter(None, (self.ledger, self._standby)):
            ledger.close()

    def _admit(self, registry: Registry, secret: str, roles: tuple[Role, ...]) -> Caller:
        caller = authenticate(registry, secret, self.ledger.now())
        if roles:
            require(registry.principals[caller.id], *roles)
        return caller
