"""A person's keys, as they and those who look after people see them."""

import msgspec

from ledger.domain.events import NOW
from ledger.domain.personal_keys import Lineage
from ledger.domain.registry import Registry
from ledger.ssh.keys import fingerprint
from projections.assurance import KeyReset, resets_of
from projections.credentials import Credential, grants_of
from projections.report import Receipt


class PersonalKey(msgspec.Struct, frozen=True):
    """A key that signs now. It was enrolled with `credential`, and unless it was a first key, `signed_by` another."""

    key: str
    fingerprint: str
    passkey: bytes | None
    """The id of the WebAuthn credential, if it is a passkey."""
    position: int
    time: str
    credential: Credential | None
    signed_by: str | None

    def origin(self) -> str:
        """What the enrolment rests on, in words."""
        if self.signed_by:
            return f"signed for by {self.signed_by}"
        return f"with {self.credential.provenance()}" if self.credential else "by the operator"


class PersonalKeys(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A person's keys, and what their next statement must say of the `ledger`, the `change` and the `previous` act."""

    ledger: str
    person: str
    must_sign: bool
    keys: list[PersonalKey]
    resets: tuple[KeyReset, ...]
    next_change: int
    previous: int
    """The position of their last signed act outside a run, or 0."""
    receipt: Receipt | None = None


def personal_keys(registry: Registry, person: str, at: int = NOW) -> PersonalKeys:
    """A person's keys just before a position."""
    held = registry.keys_of(person, at)
    return PersonalKeys(
        ledger=registry.keys[0],
        person=person,
        must_sign=held.must_sign,
        keys=[_key(registry, lineage) for lineage in held.keys.values()],
        resets=resets_of(registry, held),
        next_change=held.changes + 1,
        previous=registry.last_signed.get(person, 0),
    )


def _key(registry: Registry, lineage: Lineage) -> PersonalKey:
    *earlier, added = lineage
    credential = next(grants_of(registry).behind(added), None)
    signed_by = fingerprint(earlier[-1].key) if earlier else None
    return PersonalKey(
        added.key, fingerprint(added.key), added.passkey, added.position, added.time, credential, signed_by
    )
