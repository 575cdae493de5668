"""A waiver: the state that its events fold to. Like the registry, it can say how it stood at any earlier moment."""

from functools import lru_cache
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


class Terms(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    """Under which rule a waiver was asked for, and who has granted it. Many waivers have the same terms."""

    rule: str
    sheet_version: str
    scoring_version: int
    quorum: int
    granters: tuple[str, ...] = ()


@lru_cache(1024)
def _shared(terms: Terms) -> Terms:
    return terms


class Waiver(msgspec.Struct, frozen=True, gc=False):
    """`erased` is the position before which its content is gone."""

    requested: WaiverRequested
    leaf: bytes
    """Of the request's entry. A signed grant is bound to it."""
    listed: bytes | None
    """Its `identities`, as they are stored."""
    terms: Terms
    """After all its decisions, the last of which is at `decided`."""
    decided: int = 0
    decisions: tuple[WaiverDecided, ...] = ()
    revoked: WaiverRevoked | None = None
    erased: int = 0

    @classmethod
    def load(cls, event: WaiverRequested, leaf: bytes, bodies: content.Bodies) -> Self:
        """The waiver that an event asks for."""
        terms = _shared(Terms(event.rule, event.sheet_version, event.scoring_version, event.quorum))
        if "identities" not in (event.content or ()):
            return cls(event, leaf, b"\n" * (min(event.finding.occurrences, limits.OUTCOMES) - 1), terms)
        return cls(event, leaf, content.part(bodies, event, "identities"), terms)

    def after(self, event: WaiverDecided | WaiverRevoked) -> Self:
        """The waiver with one more event."""
        if isinstance(event, WaiverRevoked):
            return replace(self, revoked=event)
        granters = (*self.terms.granters, event.actor) if event.decision == "approve" else self.terms.granters
        terms = _shared(replace(self.terms, granters=granters))
        return replace(self, terms=terms, decided=event.position, decisions=(*self.decisions, event))

    def erase(self, position: int) -> Self:
        """The waiver without its content."""
        kept = None if "identities" in (self.requested.content or ()) else self.listed
        return replace(self, erased=position, listed=kept)

    @property
    def id(self) -> str:
        """The waiver's id."""
        return self.requested.id

    @property
    def identities(self) -> tuple[str, ...] | None:
        """One for each occurrence. Without them it covers no flag of another run."""
        return None if self.listed is None else tuple(self.listed.decode(errors="replace").split("\n"))

    def events(self, position: int) -> list[Event]:
        """Its request, decisions and revocation up to a position. Each may have a reason."""
        return [e for e in (self.requested, *self.decisions, self.revoked) if e and e.position <= position]

    def unerased(self) -> list[Event]:
        """Those of its events whose content must be there."""
        return [event for event in self.events(NOW) if event.position > self.erased]

    def grants(self, position: int) -> list[WaiverDecided]:
        """The approvals that it had by a position, each from another person."""
        return [given for given in self.decisions if given.decision == "approve" and given.position <= position]

    def terms_at(self, position: int) -> Terms:
        """Its terms with those grants alone."""
        return replace(self.terms, granters=tuple(given.actor for given in self.grants(position)))

    def is_revoked(self, position: int) -> bool:
        """Whether it had been revoked by a position."""
        return self.revoked is not None and self.revoked.position <= position

    def state(self, moment: Moment) -> State:
        """Where it stood."""
        position, time = moment
        if self.revoked and self.is_revoked(position):
            return "revoked"
        is_decided = self.decided <= position
        # No decision follows a rejection.
        if is_decided and self.decisions and self.decisions[-1].decision == "reject":
            return "rejected"
        if self.requested.expires <= time:
            return "expired"
        terms = self.terms if is_decided else self.terms_at(position)
        return "in_force" if len(terms.granters) >= terms.quorum else "requested"
