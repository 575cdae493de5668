"""A waiver: the state that its events fold to. Like the registry, it can say how it stood at any earlier moment."""

from typing import Literal, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from ledger.domain import content
from ledger.domain.events import NOW, Event, WaiverDecided, WaiverRequested, WaiverRevoked
from sheets import limits

State = Literal["requested", "in_force", "rejected", "revoked", "expired"]
Place = tuple[str, str | None, str, str]
"""A sheet, a target, a rule, and a subject less its checkout folder."""


class Moment(NamedTuple):
    """The log up to a position, and the time by which expiry is judged."""

    position: int
    time: str


class Waiver(msgspec.Struct, frozen=True, gc=False):
    """`erased` is the position before which its content is gone."""

    requested: WaiverRequested
    leaf: bytes
    """Of the request's entry. A signed grant is bound to it."""
    identities: tuple[str, ...] | None
    """One for each occurrence. Without them it covers no flag of another run."""
    decisions: tuple[WaiverDecided, ...] = ()
    revoked: WaiverRevoked | None = None
    erased: int = 0

    @classmethod
    def load(cls, event: WaiverRequested, leaf: bytes, bodies: content.Bodies) -> Self:
        """The waiver that an event asks for."""
        if "identities" not in (event.content or ()):
            return cls(event, leaf, ("",) * min(event.finding.occurrences, limits.OUTCOMES))
        text = content.text(bodies, event, "identities")
        return cls(event, leaf, None if text is None else tuple(text.split("\n")))

    def after(self, event: WaiverDecided | WaiverRevoked) -> Self:
        """The waiver with one more event."""
        if isinstance(event, WaiverRevoked):
            return replace(self, revoked=event)
        return replace(self, decisions=(*self.decisions, event))

    def erase(self, position: int) -> Self:
        """The waiver without its content."""
        kept = None if "identities" in (self.requested.content or ()) else self.identities
        return replace(self, erased=position, identities=kept)

    @property
    def id(self) -> str:
        """The waiver's id."""
        return self.requested.id

    def events(self, position: int) -> list[Event]:
        """Its request, decisions and revocation up to a position. Each may have a reason."""
        return [e for e in (self.requested, *self.decisions, self.revoked) if e and e.position <= position]

    def unerased(self) -> list[Event]:
        """Those of its events whose content must be there."""
        return [event for event in self.events(NOW) if event.position > self.erased]

    def grants(self, position: int) -> list[WaiverDecided]:
        """The approvals that it had by a position, each from another person."""
        return [given for given in self.decisions if given.decision == "approve" and given.position <= position]

    def is_revoked(self, position: int) -> bool:
        """Whether it had been revoked by a position."""
        return self.revoked is not None and self.revoked.position <= position

    def state(self, moment: Moment) -> State:
        """Where it stood."""
        if self.is_revoked(moment.position):
            return "revoked"
        if any(given.decision == "reject" and given.position <= moment.position for given in self.decisions):
            return "rejected"
        if self.requested.expires <= moment.time:
            return "expired"
        return "in_force" if len(self.grants(moment.position)) >= self.requested.quorum else "requested"
