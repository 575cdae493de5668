"""DSSE envelopes around in-toto statements, signed with the ledger's key.

The signature is of `DSSEv1 <length> <type> <length> <payload>`, where the payload is JSON on one line. The text of a
note ends in a newline and this has none, so neither signature can stand for the other.
"""

import msgspec
from nacl.signing import SigningKey

from ledger.tlog.notes import Signer, Verifier, to_base64

_IN_TOTO = "application/vnd.in-toto+json"
_ED25519_KEY_INFO = bytes.fromhex("302a300506032b6570032100")
"""What comes before the key in a SubjectPublicKeyInfo (RFC 8410)."""


class Signature(msgspec.Struct, frozen=True):
    """`keyid` is the ledger's origin and key id."""

    keyid: str
    sig: bytes


class Envelope(msgspec.Struct, frozen=True, rename="camel"):
    """A DSSE envelope."""

    payload_type: str
    payload: bytes
    signatures: list[Signature]


def seal_statement(signer: Signer, statement: dict[str, object]) -> Envelope:
    """Sign an in-toto statement."""
    payload = msgspec.json.encode(statement)
    signed = b"DSSEv1 %d %b %d %b" % (len(_IN_TOTO), _IN_TOTO.encode(), len(payload), payload)
    signature = SigningKey(signer.seed).sign(signed).signature
    return Envelope(_IN_TOTO, payload, [Signature(signer.verifier.label, signature)])


def public_pem(key: Verifier) -> str:
    """A verifier key as cosign and OpenSSL read it."""
    return f"-----BEGIN PUBLIC KEY-----\n{to_base64(_ED25519_KEY_INFO + key.public_key)}\n-----END PUBLIC KEY-----\n"
