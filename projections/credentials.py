"""Who granted the credential behind an event, and who granted theirs."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import Literal

import msgspec

from ledger.domain.events import Event, PrincipalChanged, PrincipalCreated, TokenIssued
from ledger.domain.registry import Registry


class Credential(msgspec.Struct, frozen=True):
    """A token, a sign-in link or an OpenID account, which `issuer` granted at `position`. An account has no id."""

    kind: Literal["token", "link", "account"]
    id: str | None
    issuer: str
    issuer_name: str | None
    position: int

    def describe(self) -> str:
        """The credential in words."""
        return {"token": f"token {self.id}", "link": f"sign-in link {self.id}"}.get(
            self.kind, "a linked sign-in account"
        )

    def provenance(self) -> str:
        """The credential and its issuer, in words."""
        return f"{self.describe()}, granted by {self.issuer_name or self.issuer} at position {self.position:,}"


class Grants:
    """The grants of one registry."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._links: dict[str, list[Event]] = {}
        self._tokens: dict[str, list[TokenIssued]] = {}
        identities: dict[str, bytes | None] = {}
        for event in registry.history:
            if isinstance(event, TokenIssued):
                self._tokens.setdefault(event.principal, []).append(event)
            elif isinstance(event, PrincipalCreated | PrincipalChanged):
                if event.identity not in (None, identities.get(event.principal)):
                    self._links.setdefault(event.principal, []).append(event)
                identities[event.principal] = event.identity

    def behind(self, used: Event) -> Iterator[Credential]:
        """The credential that a command's first event was made with, then the one that granted it, and so on."""
        history = self._registry.history
        while (grant := self._grant(used)) and grant.position < used.position:
            issuer = grant.actor, self._registry.name(grant.actor), grant.position
            if isinstance(grant, TokenIssued):
                yield Credential("link" if grant.link else "token", grant.id, *issuer)
            else:
                yield Credential("account", None, *issuer)
            # Only the first event of a command names its token, and a new principal's token is issued by the second.
            used = history[bisect_left(history, grant.end, key=attrgetter("end"))]

    def was_on_loan(self, used: Event, at: int, time: str) -> bool:
        """Whether an event was made with a further token that someone else issued, and that had ended by then.

        A token that merely expired counts only if an earlier one outlasted it. One that did not was a renewal.
        """
        token = self._registry.tokens.get(used.token or "")
        if token is None or token.issued.actor == used.actor:
            return False
        issued = token.issued
        earlier = [other for other in self._tokens[used.actor] if other.position < issued.position]
        if token.revoked is not None and token.revoked <= at:
            return bool(earlier) or any(link.position < issued.position for link in self._links.get(used.actor, ()))
        if issued.link or issued.expires is None or issued.expires > time:
            return False
        return any(
            not (other.link or self._registry.tokens[other.id].revoked) and (other.expires or time) > issued.expires
            for other in earlier
        )

    def _grant(self, used: Event) -> Event | None:
        if used.token in self._registry.tokens:
            return self._registry.tokens[used.token].issued
        return next((link for link in reversed(self._links.get(used.actor, ())) if link.position < used.position), None)
