"""Who granted the credential behind an event, and who granted theirs."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Literal

import msgspec

from ledger.domain.events import AccountLinked, Event, PrincipalChanged, PrincipalCreated, TokenIssued
from ledger.domain.registry import Registry

CredentialKind = Literal["token", "link", "invitation", "account"]


class Credential(msgspec.Struct, frozen=True):
    """A token, a sign-in link or an OpenID account, which `issuer` granted at `position`. An account has no id."""

    kind: CredentialKind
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


def kind_of(token: TokenIssued) -> CredentialKind:
    """What sort of credential a token is."""
    return "invitation" if token.invitation else "link" if token.link else "token"


class Grants:
    """The grants of one registry."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._links: dict[str, list[Event]] = {}
        self._tokens: dict[str, list[TokenIssued]] = {}
        self._unlinked: dict[int, int] = {}
        """By the position of its link, where an account was taken from a person who stayed enabled."""
        identities: dict[str, bytes | None] = {}
        for event in registry.general:
            if isinstance(event, TokenIssued):
                self._tokens.setdefault(event.principal, []).append(event)
            elif isinstance(event, PrincipalCreated | PrincipalChanged | AccountLinked):
                is_taken = identities.get(event.principal) not in (None, event.identity)
                if is_taken and isinstance(event, PrincipalChanged) and not event.disabled:
                    self._unlinked[self._links[event.principal][-1].position] = event.position
                if event.identity not in (None, identities.get(event.principal)):
                    self._links.setdefault(event.principal, []).append(event)
                identities[event.principal] = event.identity

    def credential(self, used: Event) -> Credential | None:
        """The credential that a command's first event was made with."""
        grant = self.grant(used.actor, used.token, used.position)
        if grant is None or grant.position >= used.position:
            return None
        given = self.authority(grant)
        issuer = given.actor, self._registry.name(given.actor), given.position
        if isinstance(grant, TokenIssued):
            return Credential(kind_of(grant), grant.id, *issuer)
        return Credential("account", None, *issuer)

    def behind(self, used: Event) -> Iterator[Credential]:
        """That credential, then the one that granted it, and so on."""
        history = self._registry.history
        while credential := self.credential(used):
            yield credential
            # Only the first event of a command names its token, and a new principal's token is issued by the second.
            used = history[bisect_left(history, credential.position, key=attrgetter("end"))]

    def was_on_loan(self, used: Event, at: int, time: str) -> bool:
        """Whether an event was made with a further credential that someone else issued, and that had ended by then.

        A token that merely expired counts only if an earlier one outlasted it. One that did not was a renewal.
        """
        if used.token is None:
            link = self.grant(used.actor, None, used.position)
            if link is None or self.authority(link).actor == used.actor:
                return False
            return self._unlinked.get(link.position, at + 1) <= at and self._had_one_before(used.actor, link)
        token = self._registry.tokens.get(used.token)
        if token is None or token.issued.actor == used.actor:
            return False
        issued = token.issued
        if token.revoked is not None and token.revoked <= at:
            return self._had_one_before(used.actor, issued)
        if issued.link or issued.expires is None or issued.expires > time:
            return False
        return any(
            not (other.link or self._registry.tokens[other.id].revoked) and (other.expires or time) > issued.expires
            for other in self._tokens[used.actor]
            if other.position < issued.position
        )

    def is_further(self, used: Event) -> bool:
        """Whether an event was made with a credential that someone else granted to a person who had had one."""
        grant = self.grant(used.actor, used.token, used.position)
        return bool(grant and self.authority(grant).actor != used.actor and self._had_one_before(used.actor, grant))

    def grant(self, actor: str, token: str | None, position: int) -> Event | None:
        """The event that issued a token or, with none, that linked the account which the actor had at a position."""
        if token in self._registry.tokens:
            return self._registry.tokens[token].issued
        return next((link for link in reversed(self._links.get(actor, ())) if link.position < position), None)

    def authority(self, grant: Event) -> Event:
        """The event whose actor answers for a grant. An invited account is granted by whoever sent the invitation."""
        return self._registry.tokens[grant.token or ""].issued if isinstance(grant, AccountLinked) else grant

    def _had_one_before(self, person: str, grant: Event) -> bool:
        tokens = (token for token in self._tokens.get(person, ()) if not token.invitation)
        return any(other.position < grant.position for other in (*tokens, *self._links.get(person, ())))


@lru_cache(16)
def grants_of(registry: Registry) -> Grants:
    """The grants of a registry that is shared, and so no longer changes."""
    return Grants(registry)
