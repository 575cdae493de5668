"""Putting a person's signature on what they record. The signer chooses the salts, since they sign the digests."""

from hashlib import sha256

from msgspec.structs import replace

from ledger.commands.requests import Signing
from ledger.domain.content import SALT_BYTES, Draft, Salts
from ledger.domain.events import Signed
from ledger.ssh.signatures import unarmour
from sheets.errors import Invalid

_FEW_VALUES = 12


def salts_of(signing: Signing | None, place: int = 0) -> Salts:
    """The salts of a command's reason, and of the detail of its outcome at a place, counting from 0."""
    if signing is None:
        return None
    # A salt that can be guessed would let anyone test a guess at an erased reason.
    if len(signing.salt) != SALT_BYTES or len(set(signing.salt)) < _FEW_VALUES:
        raise Invalid(f"must be {SALT_BYTES} random bytes", "signing.salt")
    return {"reason": signing.salt, "detail": sha256(signing.salt + str(place).encode()).digest()}


def with_signature(unsigned: Draft, signing: Signing | None, previous: int) -> Draft:
    """A command's first draft with the signature, if one came. Policy checks it."""
    if signing and (signature := read_signature(signing.signature)):
        return replace(unsigned[0], signed=Signed(signature, previous)), unsigned[1]
    return unsigned


def read_signature(text: str | None) -> bytes | None:
    """A signature as a request gives it."""
    return unarmour(text) if text else None
