"""What a browser gives for a passkey (WebAuthn), put into OpenSSH's forms, so that one verifier serves both.

OpenSSH has such a form for ES256 alone. The key is a security key whose application is the site's host.
"""

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from ledger.ssh.keys import SECURITY_ECDSA, SshKey, load_key
from ledger.ssh.signatures import WEBAUTHN, pack
from ledger.ssh.wire import integer, strings
from sheets.decoding import decode_as
from sheets.errors import Invalid

_HOST_HASH_BYTES, _FLAGS_AND_COUNTER_BYTES = 32, 5


class Assertion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What `navigator.credentials.get` answered, and the key that it was asked of."""

    key: str
    authenticator_data: bytes
    client_data: bytes
    signature: bytes


class _ClientData(msgspec.Struct):
    origin: str


def passkey(public_key: bytes, host: str) -> SshKey:
    """The key of a new passkey, from what `getPublicKey()` gives."""
    try:
        key = load_der_public_key(public_key)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise Invalid("the passkey is not an ES256 key")
    point = key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return SshKey(strings(SECURITY_ECDSA, "nistp256", point, host))


def as_signature(assertion: Assertion) -> bytes:
    """An assertion as an SSH signature. Nothing is checked."""
    try:
        numbers = b"".join(map(integer, utils.decode_dss_signature(assertion.signature)))
    except ValueError:
        raise Invalid("the passkey's signature is not an ES256 signature") from None
    origin, rest = decode_as(assertion.client_data, _ClientData).origin, assertion.authenticator_data[_HOST_HASH_BYTES:]
    state, extensions = rest[:_FLAGS_AND_COUNTER_BYTES], rest[_FLAGS_AND_COUNTER_BYTES:]
    answer = strings(WEBAUTHN, numbers) + state + strings(origin, assertion.client_data, extensions)
    return pack(load_key(assertion.key), answer)
