"""How sure it is that an act was the person's own: by their key, through single sign-on, or with a token."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from ledger.domain.events import OPERATOR, Event, Signed, person_behind, signature_of
from ledger.domain.personal_keys import KeySet, Lineage
from ledger.domain.registry import Registry
from ledger.domain.times import date_of
from ledger.ssh.keys import fingerprint
from ledger.ssh.signatures import Signature, armour
from projections.credentials import grants_of

Means = Literal["key", "single_sign_on", "token", "link"]
_MEANS: dict[str, Means] = {"account": "single_sign_on", "link": "link"}


class KeyReset(msgspec.Struct, frozen=True):
    """An admin took away all of a person's keys."""

    position: int
    time: str
    admin: str
    admin_name: str | None


class Assurance(msgspec.Struct, frozen=True):
    """What an act was made with, and the admin whose word it is that this was the person's.

    For a key, `issuer` granted the token or account with which it, or the key that vouched for it, was enrolled.
    For a decision that a relay passed on unsigned, it is the relay's token that is meant.
    """

    means: Means
    key: str | None
    """The fingerprint of the key that signed."""
    issuer: str
    issuer_name: str | None
    resets: tuple[KeyReset, ...] = ()
    """Those of the person's keys, before the act."""

    def describe(self) -> str:
        """The assurance as a clause that follows a verb."""
        issuer = "the operator" if self.issuer == OPERATOR else self.issuer_name or self.issuer
        told = {
            "key": f"signed with their own key {self.key}, enrolled with a credential from {issuer}",
            "single_sign_on": f"not signed: through single sign-on, with an account that {issuer} linked",
            "token": f"not signed: with a token that {issuer} issued",
            "link": f"not signed: with a sign-in link that {issuer} issued",
        }[self.means]
        resets = (f"; {one.admin_name or one.admin} reset their keys on {date_of(one.time)}" for one in self.resets)
        return told + "".join(resets)


class SignedStatement(msgspec.Struct, frozen=True):
    """What `ssh-keygen -Y verify` needs: the text that was signed, the signature, and the key that made it."""

    statement: str
    signature: str
    key: str

    @classmethod
    def of(cls, statement: str, signed: Signed) -> "SignedStatement":
        """A statement with the signature in its entry."""
        return cls(statement, armour(signed.signature), Signature(signed.signature).key)


def lineage_of(registry: Registry, act: Event) -> Lineage:
    """The enrolments behind the key that signed a command's first event. There are none if it is not signed."""
    if not (signed := signature_of(act)):
        return ()
    return registry.keys_of(person_behind(act), act.position).keys.get(Signature(signed.signature).key, ())


def assurance_of(registry: Registry, act: Event) -> Assurance:
    """The assurance of a command's first event."""
    lineage = lineage_of(registry, act)
    credential = grants_of(registry).credential(lineage[0] if lineage else act)
    issuer = credential.issuer if credential else OPERATOR
    held = registry.keys_of(person_behind(act), act.position)
    return Assurance(
        "key" if lineage else _MEANS.get(credential.kind if credential else "", "token"),
        fingerprint(lineage[-1].key) if lineage else None,
        issuer,
        registry.name(issuer),
        resets_of(registry, held) if held.resets else (),
    )


def resets_of(registry: Registry, held: KeySet) -> tuple[KeyReset, ...]:
    """The resets that a person's keys have been through."""
    return tuple(KeyReset(reset.position, reset.time, reset.actor, registry.name(reset.actor)) for reset in held.resets)


def admins_behind(registry: Registry, events: Iterable[Event]) -> set[str]:
    """The admins whom a report or a replay of these events names."""
    admins, end = set(), 0
    for event in events:
        if event.end == end:
            continue
        end = event.end
        if event.token in registry.tokens and person_behind(event) not in registry.key_sets:
            admins.add(registry.tokens[event.token].issued.actor)  # Most acts: a token is all that there is to tell of.
        else:
            assurance = assurance_of(registry, event)
            admins |= {assurance.issuer, *(reset.admin for reset in assurance.resets)}
            if assurance.key and (carried := grants_of(registry).credential(event)):
                admins.add(carried.issuer)
    return admins - {OPERATOR}
